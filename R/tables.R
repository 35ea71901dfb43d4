# A data frame from a named list of columns of one length, with more classes and attributes. Unlike
# data.frame() and list2DF(), it checks nothing, which is most of their time.
new_table <- function(columns, class = NULL, ..., rows = .set_row_names(length(columns[[1L]]))) {
  `attributes<-`(columns, list(
    names = names(columns), row.names = rows, class = c(class, "data.frame"), ...
  ))
}

# The same for `n` rows of data, whose columns may be matrices or may be none.
as_frame <- function(columns, n, labels = NULL) {
  attr(columns, "row.names") <- labels %||% .set_row_names(n)
  class(columns) <- "data.frame"
  columns
}
