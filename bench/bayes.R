# The least bulk effective sample size per second, warm-up included, beside rstanarm, MCMCpack and
# rstan. Stan's compilation is not counted. THETAHAT_STAN_CACHE may name a file to keep it in.
# Usage: Rscript bench/bayes.R [logistic] [posteriors]

source("bench/harness.R")
source("tests/testthat/helper-posterior.R")

requested <- commandArgs(trailingOnly = TRUE)
if (!length(requested)) requested <- c("logistic", "posteriors")
installed <- function(name) requireNamespace(name, quietly = TRUE)

# The seconds for 1000 effective draws, as the median of `runs`, and the last run's draws.
# `draws_of` gives iterations by chains by parameters, and is not timed.
measure <- function(run, draws_of, runs = 3L) {
  draws <- seconds <- NULL
  costs <- vapply(seq_len(runs), function(i) {
    gc(FALSE)
    start <- Sys.time()
    fit <- run()
    seconds <<- as.numeric(Sys.time() - start, units = "secs")
    draws <<- draws_of(fit)
    1000 * seconds / min(suppressWarnings(apply(draws, 3L, posterior::ess_bulk)))
  }, 0)
  list(cost = median(costs), draws = draws, seconds = seconds)
}

# Returns the ratio, once the means agree within five Monte Carlo errors.
report_sampling <- function(work, ours, peers, target = NA) {
  error <- function(draws) suppressWarnings(apply(draws, 3L, posterior::mcse_mean))
  for (peer in peers) {
    gap <- apply(ours$draws, 3L, mean) - apply(peer$draws, 3L, mean)
    stopifnot(all(abs(gap) < 5 * sqrt(error(ours$draws)^2 + error(peer$draws)^2)))
  }
  costs <- vapply(peers, `[[`, 0, "cost")
  report_ratio(paste0(work, ", 1000 ESS"), ours$cost, costs, target)
  min(costs) / ours$cost
}

# Stan's chains run in forks, which for a quick model costs more than it saves.
fastest_cores <- function(run, draws_of, runs) {
  forked <- measure(function() run(2L), draws_of, runs)
  serial <- if (forked$seconds < 2) measure(function() run(1L), draws_of, runs)
  if (isTRUE(serial$cost < forked$cost)) serial else forked
}

set.seed(1)
invisible(fit_bayes(dist ~ speed, cars, method = "nuts"))

if ("logistic" %in% requested) {
  d <- as.data.frame(matrix(rnorm(5000 * 10), 5000))
  d$y <- rbinom(5000, 1, plogis(as.matrix(d) %*% rnorm(10, sd = 0.5)))
  ours <- measure(function() fit_bayes(y ~ ., d, . ~ dnorm(0, 2.5), binomial()), as.array, 5L)
  peers <- list()
  if (installed("rstanarm")) {
    prior <- rstanarm::normal(0, 2.5)
    peers$rstanarm <- measure(function() {
      rstanarm::stan_glm(
        y ~ ., binomial(), d, prior = prior, prior_intercept = prior, cores = 2, refresh = 0
      )
    }, as.array, 1L)
  }
  if (installed("MCMCpack")) {
    peers$MCMClogit <- measure(
      function() MCMCpack::MCMClogit(y ~ ., d, B0 = 1 / 2.5^2, tune = 0.7),
      function(fit) array(fit, c(nrow(fit), 1L, ncol(fit))), 1L
    )
  }
  if (length(peers)) invisible(report_sampling("logistic, 5000 x 10", ours, peers, 10))
}

stan_program <- function() {
  cache <- Sys.getenv("THETAHAT_STAN_CACHE", tempfile())
  if (!file.exists(cache)) {
    boost <- system.file("include", package = "BH")
    saveRDS(
      rstan::stan_model(
        "bench/posteriors.stan", boost_lib = if (nzchar(boost)) boost else "/usr/include"
      ),
      cache
    )
  }
  readRDS(cache)
}

# The data of bench/posteriors.stan, and the `parameters` to compare.
stan_data <- function(name, formula, d) {
  kind <- if (startsWith(name, "eight")) 2L else if (startsWith(name, "low_dim")) 3L else 1L
  frame <- if (kind == 1L) model.frame(as.formula(formula), d)
  x <- if (kind == 1L) model.matrix(as.formula(formula), frame) else matrix(0, nrow(d), 0L)
  own <- switch(
    sub("[-_].*", "", name),
    kilpisjarvi = list(
      normal_prior = 1L, prior_mean = c(9.31290322580645, 0), prior_sd = c(100, 1 / 30)
    ),
    eight = list(error = d$sigma, sigma_prior = 2L, sigma_scale = 5),
    kidiq = list(sigma_prior = 2L, sigma_scale = 2.5),
    sblrc = list(normal_prior = 1L, sigma_prior = 1L, sigma_scale = 10),
    low = list(sigma_prior = 1L, sigma_scale = 2),
    list()
  )
  data <- list(
    kind = kind, n = nrow(d), p = ncol(x), y = if (kind == 1L) model.response(frame) else d$y,
    x = x, error = numeric(), normal_prior = 0L, prior_mean = numeric(ncol(x)),
    prior_sd = rep(10, ncol(x)), sigma_prior = 0L, sigma_scale = 1
  )
  parameters <- list(c("beta", "sigma"), c("theta", "centre", "sigma"), c("mu", "sigma", "share"))
  list(data = utils::modifyList(data, own), parameters = parameters[[kind]])
}

root <- file.path(Sys.getenv("THETAHAT_REFERENCE", "../shared/reference"), "posteriordb")
if ("posteriors" %in% requested && dir.exists(root) && installed("rstan")) {
  reference <- jsonlite::fromJSON(file.path(root, "reference.json"))
  program <- stan_program()
  ratios <- vapply(names(reference_posteriors), function(name) {
    d <- utils::read.csv(file.path(root, reference[[name]]$data))
    peer <- stan_data(name, reference[[name]]$formula, d)
    run <- function(cores) {
      suppressWarnings(rstan::sampling(program, peer$data, cores = cores, refresh = 0))
    }
    # Where a closed form exists it would be the default, and quicker still.
    report_sampling(
      sub("-.*", "", name),
      measure(function() reference_posteriors[[name]](d, method = "nuts"), as.array, 5L),
      list(rstan = fastest_cores(run, function(fit) as.array(fit, pars = peer$parameters), 1L))
    )
  }, 0)
  cat(sprintf("Geometric mean %.1fx (target 5x)\n", exp(mean(log(ratios)))))
}
