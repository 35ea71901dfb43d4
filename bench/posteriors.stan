// The peer of bench/bayes.R: every reference posterior in one program, so that it compiles once.
// The parameters of the kinds that are not chosen have size zero and cost nothing.
data {
  int kind;  // 1 regression, 2 hierarchical means, 3 mixture of two normals
  int n;
  int p;
  vector[n] y;
  matrix[n, p] x;
  vector[kind == 2 ? n : 0] error;
  int normal_prior;
  vector[p] prior_mean;
  vector[p] prior_sd;
  int sigma_prior;  // 0 flat, 1 normal, 2 Cauchy
  real sigma_scale;
}
parameters {
  vector[p] beta;
  vector[kind == 2 ? n : 0] z;
  real centre[kind == 2];
  ordered[kind == 3 ? 2 : 0] mu;
  real<lower=0> sigma[kind == 3 ? 2 : 1];
  real<lower=0, upper=1> share[kind == 3];
}
transformed parameters {
  vector[kind == 2 ? n : 0] theta;
  if (kind == 2) theta = centre[1] + sigma[1] * z;
}
model {
  if (sigma_prior == 1) sigma ~ normal(0, sigma_scale);
  if (sigma_prior == 2) sigma ~ cauchy(0, sigma_scale);
  if (kind == 1) {
    if (normal_prior) beta ~ normal(prior_mean, prior_sd);
    y ~ normal(x * beta, sigma[1]);
  } else if (kind == 2) {
    z ~ normal(0, 1);
    centre ~ normal(0, 5);
    y ~ normal(theta, error);
  } else {
    mu ~ normal(0, 2);
    share ~ beta(5, 5);
    for (i in 1:n) {
      target += log_mix(share[1], normal_lpdf(y[i] | mu[1], sigma[1]),
                        normal_lpdf(y[i] | mu[2], sigma[2]));
    }
  }
}
