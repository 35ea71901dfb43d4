# One pass over a source of chunks, here or on the workers of a future plan.

# Working on a chunk costs as much as reading this many cells. So smaller chunks are pooled, in this
# process and in their order, until they have five times as many.
max_pooled_cells <- 20000

# Folds work(data, plan) over the chunks that have rows, in order, with merge(earlier, later). Both
# are functions of this package, and `plan` is plain data, of which this file reads:
#   columns    those that are needed, or NULL for all
#   sample     some rows, which show the type of a column that is all missing in a chunk
#   kinds      from an earlier pass
#   refine     while there is one, chunks are taken singly, and refine(data, plan) is the new plan
#   costly     TRUE where even a few rows are worth sending to a worker
# Gives the `total` (NULL without any rows), the last `plan`, and `marks` by which a later pass,
# given them as `expected`, knows that it has read the same data.
fold_chunks <- function(source, work, merge, plan, expected = NULL, title = "Reading chunks") {
  total <- pool <- NULL
  marks <- list()
  done <- pooled <- count <- 0L
  parts <- restore_parts(source)
  for (part in parts) count <- count + as.double(part$count)
  report <- progress_reporter(title, count)
  drain <- function() {
    if (length(pool)) total <<- merge_totals(total, work_on_pool(pool, work, plan), merge)
    pool <<- NULL
    pooled <<- 0
  }
  absorb <- function(results) {
    for (result in results) {
      if (result$ended) {
        return(FALSE)
      }
      done <<- done + 1L
      marks[done] <<- list(result$mark)
      if (!is.null(expected) && !is_same_mark(result$mark, expected[done][[1L]])) {
        abort_changed(result$name)
      }
      kinds <- merge_kinds(plan$kinds, result$kinds)
      if (!is.null(result$plan)) plan <<- result$plan
      plan$kinds <<- kinds
      if (!is.null(result$data)) {
        pool[[length(pool) + 1L]] <<- result
        pooled <<- pooled + sum(lengths(result$data))
        if (pooled >= 5 * max_pooled_cells) drain()
      } else if (!is.null(result$total)) {
        drain()
        total <<- merge_totals(total, result$total, merge)
      }
      report(done)
    }
    TRUE
  }
  for (part in parts) {
    part$levels <- source$.levels
    fold_part(part, work, merge, function() plan, absorb, function(ahead = 0L) report(done + ahead))
  }
  if (!is.null(expected) && done != length(expected)) abort_changed("the source")
  drain()
  list(total = total, plan = plan, marks = marks)
}

# After an error the chunks are tried one by one, so that the message speaks of the one at fault.
work_on_pool <- function(pool, work, plan) {
  withCallingHandlers(
    work(stack_tables(lapply(pool, `[[`, "data")), plan),
    error = function(e) for (chunk in pool) in_chunk(chunk$name, work(chunk$data, plan))
  )
}

merge_totals <- function(earlier, later, merge) {
  if (is.null(earlier) || is.null(later)) earlier %||% later else merge(earlier, later)
}

abort_changed <- function(name) {
  abort(
    "data_changed",
    paste("The rows of", name, "were not the same when read again."),
    "A source must give the same data each time. If it draws random numbers, seed each chunk."
  )
}

# plan() gives the current plan. tick(ahead) refreshes the progress display, with the number of
# units that workers have finished but not yet handed in.
fold_part <- function(part, work, merge, plan, absorb, tick) {
  workers <- if (isTRUE(part$local)) 0L else worker_count()
  begun <- integer()
  describe <- function(run) {
    reached <- run[run %in% begun]
    if (length(reached)) unit_name(part, max(reached)) else enumerate(unit_name(part, run), 4L)
  }
  note <- function(condition) {
    begun <<- union(begun, condition$unit[condition$unit > absorbed])
    tick(max(0L, length(begun) - workers))
  }
  absorbed <- 0L
  going <- TRUE
  take <- function(results, run) {
    force(results)
    absorbed <<- max(run)
    begun <<- begun[begun > absorbed]
    going <<- absorb(results)
  }
  while (going && !isTRUE(absorbed >= part$count)) {
    if (workers == 0L) {
      absorbed <- absorbed + 1L
      going <- absorb(read_units(absorbed, part, work, merge, plan(), tick))
      next
    }
    left <- if (is.na(part$count)) max(2L * workers, absorbed) else part$count - absorbed
    runs <- shrinking_runs(absorbed, if (is.null(plan()$refine)) left else 1L, workers)
    job <- list(part = part, work = work, merge = merge, plan = plan())
    withCallingHandlers(spread_runs(runs, read_units, job, take, describe), thetahat_unit = note)
  }
}

# The `count` units after `before`, in runs that get shorter. Starting a future is slow, so there
# are few, yet the workers finish together.
shrinking_runs <- function(before, count, workers) {
  runs <- list()
  while (count > 0L) {
    size <- min(64L, as.integer(ceiling(count / (1.25 * workers))))
    runs <- c(runs, list(before + seq_len(size)))
    before <- before + size
    count <- count - size
  }
  runs
}

# future relays a condition of this class at once, where it can.
announce_unit <- function(unit) {
  signalCondition(structure(
    list(message = "", call = NULL, unit = unit),
    class = c("thetahat_unit", "immediateCondition", "condition")
  ))
}

# A result for each of `units`, up to the first that lies past the end. It has the unit's `total`,
# or its `data` if they are to be pooled.
read_units <- function(units, part, work, merge, plan, tick = NULL) {
  visit <- function(data, name) {
    n <- .row_names_info(data, 2L)
    if (part$kind == "query" && !is.null(tick)) tick()
    if (n == 0L) {
      return()
    }
    in_chunk(name, {
      data <- tidy_chunk(data, plan$columns, part$levels)
      if (!is.null(plan$refine)) {
        plan <<- result$plan <<- plan$refine(as_frame(data, n), plan)
        data <- data[plan$columns]
      }
      check_factors(data)
    })
    kinds <- column_kinds(data, name)
    plan$kinds <<- result$kinds <<- merge_kinds(plan$kinds, kinds)
    if (anyNA(kinds)) data <- fill_unknown(data, plan$sample)
    result$mark <<- merge_marks(result$mark, n, data)
    is_pooled <- sum(lengths(data)) < max_pooled_cells && !anyNA(kinds) && part$kind != "query" &&
      !isTRUE(plan$costly)
    data <- as_frame(data, n)
    if (is_pooled) {
      result$data <<- data
    } else {
      result$total <<- merge_totals(result$total, in_chunk(name, work(data, plan)), merge)
    }
  }
  results <- list()
  for (unit in units) {
    if (is.null(tick)) announce_unit(unit)
    result <- list(name = unit_name(part, unit))
    ended <- !read_unit(part, unit, result$name, plan$columns, visit)
    results[[length(results) + 1L]] <- c(result, ended = ended)
    if (ended) break
  }
  results
}

# Does not depend on the order of the rows, which a database need not keep.
merge_marks <- function(mark, n, data) {
  checksum <- sum(mark$checksum, cpp_unordered_checksum(data, n)) %% 2^52
  list(n = sum(mark[["n"]], n, 0), checksum = checksum)
}

# A fit that was saved by version 0.1.0 has row counts and no checksums.
is_same_mark <- function(mark, expected) {
  identical(mark[["n"]], expected[["n"]]) &&
    identical(mark$checksum, expected$checksum %||% mark$checksum)
}

merge_ranges <- function(first, second) {
  found <- match(dimnames(second)[[2L]], dimnames(first)[[2L]], 0L)
  first[1L, found] <- pmin.int(first[1L, found], second[1L, found > 0L])
  first[2L, found] <- pmax.int(first[2L, found], second[2L, found > 0L])
  cbind(first, second[, found == 0L, drop = FALSE])
}

# Row numbers in a message count from the top of the chunk, so the message must name it.
in_chunk <- function(name, code) {
  withCallingHandlers(code, error = function(e) {
    e$message <- paste0(conditionMessage(e), "\n  This was in ", name, ".")
    stop(e)
  })
}
