# Installs thetahat with all that it needs, and fits some real data.

source("tools/setup.R")
install_thetahat()

library(thetahat)
withAutoprint({
  summary(fit_ls(len ~ dose + supp, ToothGrowth))

  curve <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  summary(curve)
  confint(curve)

  fit_ml(am ~ wt, mtcars, family = binomial())

  set.seed(1)
  summary(fit_bayes(curve, prior = list(half ~ dlnorm(-2, 1))))
})
