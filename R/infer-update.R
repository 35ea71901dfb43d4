#' Fit a changed model
#'
#' A fit keeps its data and the values of its arguments, so updating it evaluates nothing of the
#' original call again. A fit that was [saved and reloaded][saved_fits] holds only the rows and
#' columns that it used: give `data` for a change that needs others.
#'
#' @param object A fit.
#' @param formula. Formula, in which `.` stands for the same side of the old one.
#' @param ... Named arguments of the function that made the fit, to replace the old ones. `NULL`
#'   removes one.
#' @param add Data frame or [chunks()]: more rows. A linear fit, or a conjugate one made from
#'   chunks, takes them in without going over the old ones, unless they bring a new level or a term
#'   depends on all the rows.
#' @param evaluate Logical. `FALSE` gives a call that makes the new fit.
#' @return A fit.
#' @examples
#' fit <- fit_ls(mpg ~ wt, mtcars)
#' update(fit, . ~ . + hp, subset = cyl > 4)
#' update(fit_ls(mpg ~ wt, mtcars[1:20, ]), add = mtcars[21:32, ])
#' @export
update.thetahat_fit <- function(object, formula. = NULL, ..., add = NULL, evaluate = TRUE) {
  check_fit_object(object, "object")
  changes <- as.list(substitute(list(...)))[-1L]
  if (length(changes) && (is.null(names(changes)) || !all(nzchar(names(changes))))) {
    abort("bad_argument", "The arguments to change must be named.")
  }
  if (!is.null(add)) {
    if (length(changes) || !is.null(formula.) || !isTRUE(evaluate)) {
      abort("bad_argument", "Add rows in one `update()`, and change the model in another.")
    }
    return(add_rows(object, add))
  }
  fitter <- get(object$fitter, topenv())
  known <- names(formals(fitter))
  unknown <- if (length(changes) && !"..." %in% known) setdiff(names(changes), known)
  if (length(unknown)) {
    abort(
      "bad_argument",
      paste0("Unknown argument ", backticked(unknown), "."),
      suggest_name(unknown[1L], known)
    )
  }
  if ("offset" %in% names(changes)) {
    abort("bad_argument", "Change an offset in the formula, as in `. ~ . + offset(z)`.")
  }
  written <- changes
  names <- names(changes)
  is_by_row <- names %in% column_arguments
  for (i in seq_along(names)[!is_by_row]) changes[i] <- list(...elt(i))
  caller <- parent.frame()
  for (i in seq_along(names)[is_by_row]) {
    data <- if ("data" %in% names) changes$data else object$source %||% fit_data(object)
    columns <- if (is.data.frame(data) || is_chunks(data)) data else get_fit_columns(object)
    changes[i] <- list(if (names[i] == "subset") {
      subset_argument(written[[i]], ...elt(i), columns, caller)
    } else {
      row_argument(written[[i]], ...elt(i), names[i], columns, caller)
    })
  }
  if (!is.null(formula.)) {
    changes$formula <- written$formula <- update_formula(object, formula., caller)
  }
  if (!"data" %in% names) {
    new_variables <- setdiff(
      find_data_variables(find_formulas(changes)),
      c(object$model$parameters, names(changes$start), changes$parameters)
    )
    check_saved_columns(new_variables, get_fit_columns(object))
  }
  check_saved_rows(object, changes)
  if (!check_flag(evaluate, "evaluate")) {
    return(as.call(c(fitter, refit_arguments(object, changes))))
  }
  fit <- refit(object, changes)
  if (inherits(fit, "thetahat_fit")) {
    call <- as.vector(object$call, "list")
    call[names(written)] <- written
    fit$call <- lighten_call(as.call(without_nulls(call)))
  }
  fit
}

# The arguments that may be written in terms of the columns.
column_arguments <- c("subset", "weights", "sd", "sd_x", "cor", "counts")

# Names in `new` are looked up where it was written, and the others among those that the fit kept.
update_formula <- function(fit, new, caller = globalenv()) {
  if (is.list(new)) {
    return(new)
  }
  new <- read_formula(new, caller, "update")
  old <- fit$formula
  if (is.list(old)) {
    if ("." %in% all.names(new)) abort("bad_formula", "`.` cannot stand for several formulas.")
    return(new)
  }
  if (!is.null(fit$design)) check_term_count(new, length(term_labels(fit)))
  formula <- if (is_absorbed(fit)) {
    update_absorbed_formula(old, new)
  } else if (is.null(fit$design)) {
    fill_dots(old, new)
  } else if (call_name(new[[length(new)]]) == "|") {
    update_absorbed_formula(`[[<-`(old, 3L, call("|", old[[3L]], 1)), new)
  } else {
    update.formula(old, new)
  }
  home <- environment(new) %||% globalenv()
  kept <- new.env(FALSE, home)
  for (name in names(environment(old))) {
    if (!name %in% all.names(new) || !exists(name, home)) kept[[name]] <- environment(old)[[name]]
  }
  `attr<-`(formula, ".Environment", kept)
}

# update.formula() would rearrange arithmetic as though it were a list of terms.
fill_dots <- function(old, new) {
  fill <- function(side, was) {
    if (identical(side, quote(.))) was else eval(call("substitute", side, list(. = call("(", was))))
  }
  right <- fill(new[[length(new)]], old[[length(old)]])
  left <- if (length(old) == 3L) old[[2L]]
  if (length(new) == 3L) left <- fill(new[[2L]], left)
  eval(as.call(c(as.symbol("~"), left, right)))
}
