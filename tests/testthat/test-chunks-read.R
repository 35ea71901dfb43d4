test_that("a query is fetched in blocks, with levels and values that come late", {
  skip_if_not_installed("RSQLite")
  d <- sorted_table()
  d$w[1:150] <- NA
  connection <- DBI::dbConnect(RSQLite::SQLite(), ":memory:")
  withr::defer(DBI::dbDisconnect(connection))
  DBI::dbWriteTable(connection, "readings", d)
  source <- chunks(connection, "SELECT * FROM readings", size = 100)
  expect_same_fit(fit_ls(y ~ x * g + w, source), fit_ls(y ~ x * g + w, d))
  expect_error(
    fit_ls(y ~ x, chunks(connection, "SELECT * FROM other")), class = "thetahat_unreadable_chunk"
  )
  DBI::dbExecute(connection, "UPDATE readings SET x = 'n/a' WHERE rowid = 450")
  expect_error(fit_ls(y ~ x, source), "chunk 5 of the query", class = "thetahat_unreadable_chunk")
})

test_that("CSV files as people save them give the same fit", {
  skip_if_not_installed("data.table")
  d <- sorted_table()
  whole <- fit_ls(y ~ x + g, d)
  files <- write_chunks(cut_up(d, 3))
  lines <- lapply(files, readLines)
  rewritten <- function(change, end = "\n", start = raw()) {
    for (i in 1:3) {
      writeBin(c(start, charToRaw(paste0(change(lines[[i]]), end, collapse = ""))), files[i])
    }
    files
  }
  check <- function(files, ...) expect_same_fit(fit_ls(y ~ x + g, chunks(files, ...)), whole)
  check(rewritten(identity, "\r\n"))
  check(rewritten(identity, "\r"))
  check(rewritten(identity, start = as.raw(c(0xef, 0xbb, 0xbf))))
  check(rewritten(function(text) c("Readings of May", "", text)))
  check(rewritten(function(text) c(text[1:9], "", ",,,,", text[-(1:9)], "")))
  check(rewritten(function(text) chartr(",", ";", text)))
  european <- rewritten(function(text) chartr(",.", ";,", text))
  check(european, dec = ",")
  outcome <- tryCatch(check(european), thetahat_text_numbers = conditionMessage)
  if (is.character(outcome)) expect_match(outcome, "`dec`.*part1.csv")
})

test_that("a chunk that cannot be read in full fails the fit with its name", {
  skip_if_not_installed("data.table")
  pieces <- cut_up(sorted_table(), 3)
  files <- write_chunks(pieces)
  refused <- function(class, pattern) {
    expect_error(fit_ls(y ~ x + k, chunks(files)), pattern, class = paste0("thetahat_", class))
  }
  lines <- readLines(files[2])
  writeLines(c(lines[1:150], "1,2,3,4,5,6,7", lines[-(1:150)]), files[2])
  refused("unreadable_chunk", "part2.csv")
  writeLines(c(lines[1:150], "3.2,\"z\""), files[2])
  refused("unreadable_chunk", "part2.csv")
  utils::write.csv(transform(pieces[[2]], k = replace(k, 7, "none")), files[2])
  refused("chunk_types", "`k` holds numbers in chunk .*part1.csv`, but text in chunk .*part2.csv")
  utils::write.csv(pieces[[2]][c("y", "x")], files[2])
  refused("missing_column", "`k`.*part2.csv")
  utils::write.csv(transform(pieces[[2]], x = replace(x, 7, Inf)), files[2])
  refused("infinite_value", "row 7.*part2.csv")
  unlink(files[2])
  refused("unreadable_chunk", "part2.csv")
})

test_that("a function may end with NULL, but must give the same rows each time", {
  pieces <- cut_up(sorted_table(), 4)
  source <- chunks(function(i) if (i <= 4) pieces[[i]])
  expect_same_fit(fit_ls(y ~ x + g, source), fit_ls(y ~ x + g, sorted_table()))
  expect_output(print(source), "from a function")
  drifting <- chunks(function(i) transform(pieces[[i]], x = runif(150)), n = 4)
  expect_error(fit_ls(y ~ x + g, drifting), class = "thetahat_data_changed")
  expect_error(fit_ls(y ~ x, chunks(function(i) if (i < 3) pieces[[i]], n = 4)), "chunk 3")
  expect_error(chunks(character()), class = "thetahat_no_chunks")
})

test_that("what needs all the rows at once refuses chunks", {
  source <- chunks(cut_up(sorted_table(), 2))
  expect_error(fit_ls(y ~ x, source, cov = ar1()), class = "thetahat_needs_rows")
  expect_error(fit_nls(y ~ a * x, source, robust = TRUE), class = "thetahat_needs_rows")
  expect_error(fit_xy(y ~ x, source, sd_x = 1, sd = 1), class = "thetahat_not_supported")
  for (fit in list(
    fit_ls(y ~ x, source), fit_nls(y ~ a * x^b, source), fit_ml(w ~ dexp(rate), source)
  )) {
    for (ask in c(
      fitted, simulate, hatvalues, bootstrap_fit, cross_validate, plot, model.frame
    )) {
      expect_error(ask(fit), class = "thetahat_rows_not_kept")
    }
    expect_error(vcov(fit, type = "HC0"), class = "thetahat_rows_not_kept")
  }
})

test_that("a long pass shows its progress", {
  withr::local_options(cli.progress_show_after = 0, cli.progress_handlers_only = "logger")
  expect_output(fit_ls(y ~ x, chunks(cut_up(sorted_table(), 3))), "3/3")
})
