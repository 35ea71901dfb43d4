# A glm() formula and family, as a density whose centre has a linear submodel called `.eta`.

family_links <- list(
  identity = quote(.eta), log = quote(exp(.eta)), logit = quote(.logistic(.eta)),
  probit = quote(.pnorm(.eta)), cloglog = quote(-expm1(-exp(.eta))),
  cauchit = quote(0.5 + atan(.eta) / 3.141592653589793), inverse = quote(1 / .eta),
  sqrt = quote(.eta^2), "1/mu^2" = quote(1 / sqrt(.eta))
)

family_names <- c("binomial", "poisson", "Gamma", "gaussian")

read_family <- function(family) {
  if (is.character(family) && length(family) == 1L) {
    family <- get(check_choice(family, "family", family_names), asNamespace("stats"))
  }
  if (is.function(family)) family <- catch_error(family())
  if (!inherits(family, "family")) abort_argument("family", "a family such as `binomial()`", family)
  if (!match(.subset2(family, "family"), family_names, 0L)) {
    abort(
      "unknown_family", paste0("The family ", backticked(family$family), " is not supported."),
      paste0("The families are ", backticked(family_names), "."),
      if (startsWith(family$family, "quasi")) {
        "It has no likelihood. For overdispersion use `dnbinom()` or `vcov(type = \"sandwich\")`."
      } else {
        "For other distributions write a density, with a linear model in `submodels`."
      }
    )
  }
  family
}

# All that is used of a family. Its functions would drag their environments along.
slim_family <- function(family) {
  family <- unclass(family)
  slim <- family[c("family", "link")]
  if (is.null(family_links[[slim$link]])) slim$linkinv <- slim_function(family$linkinv)
  class(slim) <- "family"
  slim
}

family_part <- function(formulas, data, family, weights) {
  formula <- formulas[[1L]]
  family <- unclass(family)
  if (length(formulas) > 1L || length(formula) != 3L) {
    abort(
      "bad_formula",
      "With a `family`, the model is one formula with a response, as in `y ~ x`."
    )
  }
  name <- if (is.call(formula[[3L]])) function_name(formula[[3L]]) else ""
  if (startsWith(name, "d") && name %in% known_densities()) {
    abort("bad_formula", "Give a density or a `family`, not both.")
  }
  if (uses_fitted(weights)) {
    abort("bad_weights", "The `weights` of a likelihood cannot depend on `.fitted`.")
  }
  terms <- design_terms(formula, data)
  pattern <- attr(terms, "factors")
  if (length(pattern) && any(pattern[1L, ] > 0L)) abort_response_as_predictor(formula[[2L]])
  env <- environment(formula) %||% globalenv()
  binomial <- family$family == "binomial"
  part <- response_part(formula[[2L]], data, env, binomial, binomial)
  if (binomial) part <- read_proportions(part, data, weights)
  mean <- family_links[[family$link]]
  if (is.null(mean)) {
    env <- list2env(list(inverse_link_function = family$linkinv), parent = env)
    mean <- quote(inverse_link_function(.eta))
  }
  own <- switch(family$family,
    gaussian = "sigma",
    Gamma = "shape"
  )
  if (length(own) && own %in% all.vars(terms)) own <- paste0("(", own, ")")
  stock <- function(name, ...) form_with(distribution_forms()[[name]], list(...))
  part$likelihood$distribution <- switch(family$family,
    binomial = if (is.null(part$data$trials)) {
      stock("bern", prob = mean)
    } else {
      stock("binom", size = part$data$trials, prob = mean)
    },
    poisson = stock("pois", lambda = mean),
    gaussian = stock("norm", mean = mean, sd = as.name(own)),
    Gamma = stock("gamma", shape = as.name(own), mu = mean)
  )
  if (length(own)) part$likelihood$weighting <- "precision"
  part$expressions <- numbered_arguments(part$likelihood$distribution)
  # The linear predictor comes first among the coefficients.
  if (family$family == "Gamma") part$expressions <- rev(part$expressions)
  part$submodel <- list(.eta = list(terms = terms.formula(right_side(terms)), link = NULL))
  part$expand <- function(slim) `[[<-`(slim, 3L, terms[[3L]])
  c(
    part,
    list(
      env = env, terms = terms, parameters = c(".eta", own), family = family[c("family", "link")]
    )
  )
}

# As in glm(), a proportion has its number of trials in `weights`.
read_proportions <- function(part, data, weights) {
  y <- part$value
  if (is.null(weights) || !is.double(y) || NCOL(y) != 1L || all(y == 0 | y == 1, na.rm = TRUE)) {
    return(part)
  }
  trials <- row_values(weights, "weights", list(data = data, n = length(y)))
  successes <- y * trials
  near <- which(abs(successes - round(successes)) < 1e-9 * trials)
  successes[near] <- round(successes[near])
  fractional <- setdiff(which(y >= 0 & y <= 1 & trials > 0), near)
  if (length(fractional)) {
    warn("fractional_successes", paste0(
      backticked(part$likelihood$label), " times `weights` is not a whole number of successes in ",
      describe_rows(fractional, successes[fractional]), "."
    ))
  }
  part$likelihood[c("weighting", "fractional")] <- list("trials", TRUE)
  compute_column(
    compute_column(part, "response", "successes", successes), "trials", "trials", trials
  )
}

finish_family <- function(made, part, settings) {
  model <- made$model
  # As for glm(), an unnamed start runs over the linear predictor.
  if (is.numeric(settings$start) && is.null(names(settings$start))) {
    own <- model$names[model$owner == ".eta"]
    if (length(settings$start) == length(own)) names(settings$start) <- own
  }
  if (length(declared_settings(settings))) {
    model <- apply_settings(model, settings)
    for (k in seq_along(model$slots)) made$bound$slots[[k]]$held <- model$slots[[k]]$held
  }
  centre <- argument_names[part$likelihood$distribution$centre]
  codes <- list(link = model$context$code$.eta, mean = model$parts[[1L]]$expressions[[centre]])
  model$parts[[1L]]$expressions[names(codes)] <- codes
  made$bound$parts[[1L]]$expressions[names(codes)] <- codes
  model$family <- part$family
  model$notes <- NULL
  model$design <- model$slots[[1L]]$design
  model$design$terms <- `attr<-`(part$terms, ".Environment", made$scope$env)
  made$model <- model
  made
}
