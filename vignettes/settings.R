# Without anti-aliased lines a figure has few colours, and its file is a third of the size.
plain_lines <- if (capabilities("cairo")) list(type = "cairo", antialias = "none")
knitr::opts_chunk$set(
  comment = NA, fig.width = 6.5, fig.height = 4, dev.args = c(list(pointsize = 10), plain_lines)
)
options(show.signif.stars = FALSE, cli.progress_show_after = Inf)
