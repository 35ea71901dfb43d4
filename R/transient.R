# Values that exist in this R process alone. Each rests on a view (see src/bind_views.cpp), which
# refers to its original without serialising it.

# A handle that gives `value` to get_transient(), or NULL once it has been saved and reloaded.
new_transient <- function(value) cpp_new_view(logical(), integer(), value)

get_transient <- function(handle) cpp_get_original(handle)

# `values`, a vector or a table with `NROW(values)` rows, with NA outside the rows in `index`. No
# elements are copied until they are read. Row names go, and so do the labels of a factor's other
# levels unless they are among `kept_labels`; the codes stay, so `as.integer()` is unchanged.
mask_rows <- function(values, index, kept_labels = NULL) {
  original <- values <- unmask_rows(values)
  if (is.data.frame(values)) {
    return(as_frame(lapply(values, mask_rows, index, kept_labels), nrow(values)))
  }
  if (!typeof(values) %in% c("double", "integer", "logical", "character")) {
    rows <- seq_len(NROW(values))
    return(unname(take_rows(values, replace(rows, !cpp_are_among(rows, index), NA))))
  }
  if (is.factor(values)) values <- mask_levels(values, index, kept_labels)
  if (!is.null(attr(values, "names"))) names(values) <- NULL
  if (!is.null(rownames(values))) rownames(values) <- NULL
  cpp_new_view(values, index, original)
}

# The argument of mask_rows() in the process that called it; otherwise `values`.
unmask_rows <- function(values) cpp_get_original(values) %||% values

mask_levels <- function(values, index, kept_labels = NULL) {
  levels <- attr(values, "levels")
  unused <- which(!cpp_levels_present(values, length(levels), index) & !levels %in% kept_labels)
  if (length(unused)) {
    attr(values, "levels") <- replace(levels, unused, paste0("<unused level ", unused, ">"))
    if (is.matrix(attr(values, "contrasts"))) dimnames(attr(values, "contrasts")) <- NULL
  }
  values
}

# Binds `name` in `env` to `value` in this process, and to `saved_value` after a reload.
bind_transient <- function(name, value, saved_value, env) {
  state <- list2env(list(handle = new_transient(value), saved_value = saved_value), NULL, topenv())
  read <- as.function(list(quote(get_transient(handle) %||% saved_value)), state)
  if (exists(name, env, inherits = FALSE)) rm(list = name, envir = env)
  makeActiveBinding(name, read, env)
}

# The value that `name` will have in `env` after a reload.
get_saved_value <- function(name, env) {
  if (!bindingIsActive(name, env)) {
    return(env[[name]])
  }
  environment(activeBindingFunction(name, env))$saved_value
}

# Copies the bindings of the environment `from` to `to`. Those made by bind_transient() stay so.
copy_bindings <- function(from, to) {
  for (name in names(from)) {
    if (bindingIsActive(name, from)) {
      bind_transient(name, from[[name]], get_saved_value(name, from), to)
    } else {
      to[[name]] <- from[[name]]
    }
  }
  to
}
