# The results of the calls that `object` supports, by name. Each call starts from the same seed.
collect_saved_results <- function(object) {
  new_rows <- data.frame(x = c(2, 5), g = c("a", "c"), w = 1)
  calls <- alist(
    table = as.data.frame(object), coef = coef(object), vcov = vcov(object),
    log_likelihood = logLik(object), nobs = nobs(object), confint = confint(object),
    fitted = fitted(object), residuals = residuals(object),
    prediction = predict(object, new_rows),
    interval = predict(object, new_rows, interval = "confidence"),
    leverages = hatvalues(object), sandwich = vcov(object, type = "HC0"),
    simulated = simulate(object)[[1]], printed = length(capture.output(print(object))) > 0,
    summarised = length(capture.output(print(summary(object)))) > 0,
    updated = if (inherits(object, c("thetahat_ls", "thetahat_nls", "thetahat_ml"))) {
      coef(update(object))
    }
  )
  frame <- environment()
  results <- lapply(calls, function(call) {
    set.seed(1)
    tryCatch(suppressMessages(suppressWarnings(eval(call, frame))), error = function(e) NULL)
  })
  results[lengths(results) > 0]
}
