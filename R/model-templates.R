# R's functions, written in terms of the engine's. They are inlined, never called.

function_templates <- list(
  log = function(x, base) log(x) / log(base),
  log2 = function(x) log(x) / log(2),
  log10 = function(x) log(x) / log(10),
  sinpi = function(x) sin(pi * x),
  cospi = function(x) cos(pi * x),
  tanpi = function(x) tan(pi * x),
  ceiling = function(x) -floor(-x),
  trunc = function(x) sign(x) * floor(abs(x)),
  "%/%" = function(e1, e2) floor(e1 / e2),
  "%%" = function(e1, e2) e1 - e2 * floor(e1 / e2),
  "&&" = function(x, y) x & y,
  "||" = function(x, y) x | y,
  I = function(x) x,
  as.numeric = function(x) x,
  as.double = function(x) x,
  factorial = function(x) gamma(x + 1),
  lfactorial = function(x) lgamma(x + 1),
  lbeta = function(a, b) lgamma(a) + lgamma(b) - lgamma(a + b),
  beta = function(a, b) exp(lbeta(a, b)),
  lchoose = function(n, k) lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1),
  plogis = function(q, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    z <- (q - location) / scale
    if (!lower.tail) z <- -z
    if (log.p) -.log1pexp(-z) else .logistic(z)
  },
  qlogis = function(p, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    z <- if (log.p) p - log(-expm1(p)) else log(p / (1 - p))
    location + scale * (if (lower.tail) z else -z)
  },
  pnorm = function(q, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
    z <- (q - mean) / sd
    if (!lower.tail) z <- -z
    if (log.p) .log_pnorm(z) else .pnorm(z)
  },
  qnorm = function(p, mean = 0, sd = 1, lower.tail = TRUE) {
    mean + sd * (if (lower.tail) .qnorm(p) else -.qnorm(p))
  },
  SSasymp = function(input, Asym, R0, lrc) Asym + (R0 - Asym) * exp(-exp(lrc) * input),
  SSasympOff = function(input, Asym, lrc, c0) -Asym * expm1(-exp(lrc) * (input - c0)),
  SSasympOrig = function(input, Asym, lrc) -Asym * expm1(-exp(lrc) * input),
  SSbiexp = function(input, A1, lrc1, A2, lrc2) {
    A1 * exp(-exp(lrc1) * input) + A2 * exp(-exp(lrc2) * input)
  },
  SSfol = function(Dose, input, lKe, lKa, lCl) {
    decline <- exp(-exp(lKe) * input) - exp(-exp(lKa) * input)
    Dose * exp(lKe + lKa - lCl) * decline / (exp(lKa) - exp(lKe))
  },
  SSfpl = function(input, A, B, xmid, scal) A + (B - A) * plogis((input - xmid) / scal),
  SSgompertz = function(x, Asym, b2, b3) Asym * exp(-b2 * b3^x),
  SSlogis = function(input, Asym, xmid, scal) Asym * plogis((input - xmid) / scal),
  SSmicmen = function(input, Vm, K) Vm * input / (K + input),
  SSweibull = function(x, Asym, Drop, lrc, pwr) Asym - Drop * exp(-exp(lrc) * x^pwr)
)
