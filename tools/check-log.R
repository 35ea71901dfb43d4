# Fails if the log of R CMD check has a finding that is not about the package being new or large.
# Usage: Rscript tools/check-log.R 00check.log [more checks whose notes are accepted]

arguments <- commandArgs(trailingOnly = TRUE)
found <- tools::check_packages_in_dir_details(logs = arguments[1L])
accepted <- c("CRAN incoming feasibility", "installed package size", arguments[-1L])
is_note <- grepl("^note", found$Status, ignore.case = TRUE)
failed <- !found$Status %in% c("OK", "INFO") & !(is_note & found$Check %in% accepted)
if (any(failed)) {
  print(found[failed, ])
  quit(status = 1L)
}
