library(testthat)
library(thetahat)

test_check("thetahat")
