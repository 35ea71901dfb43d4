# Shared by the scripts in tools/, which run from the top of the checkout:
# installs what is missing, then the package itself.

checkout <- normalizePath(".")

# The packages in some fields of DESCRIPTION, each with its least version.
declared_packages <- function(fields) {
  text <- read.dcf(file.path(checkout, "DESCRIPTION"), fields)
  entries <- trimws(unlist(strsplit(text[!is.na(text)], ",")))
  versions <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0.0")
  stats::setNames(versions, sub("[ (].*", "", entries))
}

missing_packages <- function(requested) {
  is_present <- vapply(names(requested), function(name) {
    nzchar(system.file(package = name)) && utils::packageVersion(name) >= requested[[name]]
  }, NA, USE.NAMES = FALSE)
  unique(names(requested)[!is_present])
}

# Where the first library cannot be written to, the user's own is made, as R would offer to do.
use_writable_library <- function() {
  if (file.access(.libPaths()[1L], 2L) != 0L) {
    own <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1L]][1L])
    dir.create(own, recursive = TRUE, showWarnings = FALSE)
    .libPaths(c(own, .libPaths()))
  }
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
}

cores <- max(1L, parallel::detectCores(), na.rm = TRUE)

# Returns the names of those that are still missing afterwards.
install_missing <- function(requested) {
  absent <- missing_packages(requested)
  if (length(absent)) {
    if ("@CRAN@" %in% getOption("repos")) utils::chooseCRANmirror(ind = 1L, local.only = TRUE)
    utils::install.packages(absent, Ncpus = cores)
  }
  missing_packages(requested)
}

install_thetahat <- function(also = NULL) {
  use_writable_library()
  absent <- install_missing(c(declared_packages(c("Imports", "LinkingTo")), also))
  if (length(absent)) stop("Could not install ", toString(absent), ".", call. = FALSE)
  if (!nzchar(Sys.getenv("MAKEFLAGS"))) Sys.setenv(MAKEFLAGS = paste0("-j", cores))
  # pkgload leaves unoptimised objects behind, which must not be installed.
  status <- tools::Rcmd(c("INSTALL", "--preclean", "--clean", shQuote(checkout)))
  if (status != 0L) stop("Could not install thetahat.", call. = FALSE)
}
