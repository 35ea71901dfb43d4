# Which method a posterior takes, and whether it has a closed form.

# In the order of BayesMethod in src/bayes/plan.h.
bayes_methods <- c("exact", "quadrature", "nuts", "map")

choose_bayes_method <- function(method, size, conjugate) {
  if (method == "auto") {
    return(if (!is.null(conjugate)) "exact" else if (size <= 2L) "quadrature" else "nuts")
  }
  if (method == "exact" && is.null(conjugate)) {
    abort(
      "not_conjugate",
      "This posterior has no closed form. Leave out `method`.",
      "A linear model has one under flat priors, or under normal ones if its noise is known.",
      "So has a probability with a beta prior, and a rate with a gamma prior."
    )
  }
  if (method == "quadrature" && size > 2L) {
    abort(
      "too_many_parameters",
      paste0("Quadrature takes one or two free parameters, and this model has ", size, "."),
      "Use `method = \"nuts\"`."
    )
  }
  method
}

# The priors as src/sample/exact.h takes them, or NULL if they are not conjugate.
conjugate_priors <- function(model, form, table, priors) {
  free <- is.na(model$fixed)
  if (form$conjugacy == "none" || anyNA(table$key[free])) {
    return(NULL)
  }
  if (form$conjugacy == "normal") {
    return(conjugate_normal(model, form, table, free))
  }
  first <- table$arguments[free, 1L]
  second <- table$arguments[free, 2L]
  shapes <- vapply(seq_len(sum(free)), function(i) {
    switch(paste(form$conjugacy, table$key[free][i]),
      "beta beta" = ,
      "gamma gamma" = c(first[i], second[i]),
      "beta unif" = ,
      "beta flat" = c(1, 1),
      "gamma gamma_scale" = c(first[i], 1 / second[i]),
      "gamma exp" = c(1, first[i]),
      "gamma flat" = c(1, 0),
      "gamma reciprocal" = c(0, 0),
      c(NA, NA)
    )
  }, numeric(2L))
  uncut <- all(
    model$lower[free] == 0 & model$upper[free] == if (form$conjugacy == "beta") 1 else Inf
  )
  if (uncut && !anyNA(shapes)) list(kind = form$conjugacy, a = shapes[1L, ], b = shapes[2L, ])
}

conjugate_normal <- function(model, form, table, free) {
  j <- form$coefficients
  noise <- form$sigma[form$sigma > 0L]
  normal <- free[j] & table$key[j] %in% "norm"
  flat <- free[j] & table$key[j] %in% "flat"
  suits <- all(which(free) %in% c(j, noise)) &&
    all(!free[j] | ((normal | flat) & model$lower[j] == -Inf & model$upper[j] == Inf))
  if (length(noise)) {
    suits <- suits &&
      !any(normal) &&
      table$key[noise] %in% improper_keys &&
      model$lower[noise] == 0 &&
      model$upper[noise] == Inf
  }
  if (suits) {
    list(
      kind = "normal", a = ifelse(normal, table$arguments[j, 1L], ifelse(flat, 0, model$fixed[j])),
      b = ifelse(normal, table$arguments[j, 2L], ifelse(flat, Inf, 0)),
      sigma = if (length(noise)) NaN else 1,
      power = as.double(any(table$key[noise] == "reciprocal"))
    )
  }
}
