#' @rdname profile.thetahat_fit
#' @export
plot.thetahat_profile <- function(x, level = c(0.68, 0.95), ...) {
  terms <- unique(x$term)
  cuts <- qt((1 + vapply(level, check_level, 0)) / 2, attr(x, "df"))
  before <- graphics::par(mfrow = panel_grid(min(length(terms), 9L)), mar = c(4, 4, 1, 2.5))
  on.exit(graphics::par(before))
  for (term in terms) {
    own <- x[x$term == term, ]
    estimate <- attr(x, "estimates")[term, ]
    # A profile that levels off runs on for many powers of ten.
    near <- is.na(estimate[[2L]]) |
      abs(own$value - estimate[[1L]]) < 10 * max(cuts) * estimate[[2L]]
    settings <- list(
      x = own$value, y = abs(own$tau), type = "l", lwd = 2, xlab = term,
      ylab = "Root of the rise in deviance",
      xlim = range(own$value[near]), ylim = c(0, 1.3 * max(cuts)), yaxs = "i"
    )
    do.call(graphics::plot, utils::modifyList(settings, list(...)))
    top <- 2 * max(cuts)
    graphics::lines(
      estimate[[1L]] + c(-top, 0, top) * estimate[[2L]], c(top, 0, top), lty = 2L, col = "grey45"
    )
    graphics::abline(h = cuts, lty = 3L, col = "grey45")
    graphics::mtext(paste0(100 * level, "%"), side = 4L, at = cuts, las = 1L, line = 0.2, cex = 0.7)
  }
  invisible(x)
}
