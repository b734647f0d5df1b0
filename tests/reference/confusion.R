# Records caret's confusionMatrix. Run from the repository's root: Rscript tests/reference/confusion.R
suppressMessages({library(MASS); library(caret); library(jsonlite)})

record <- function(true, allocated) {
  found <- confusionMatrix(allocated, true)
  by_class <- if (nlevels(true) > 2) found$byClass else
    t(sapply(levels(true), function(level) confusionMatrix(allocated, true, positive = level)$byClass))
  list(levels = levels(true), counts = unclass(unname(t(found$table))), overall = as.list(found$overall),
       by_class = as.list(as.data.frame(by_class)))
}
from_counts <- function(...) {
  counts <- rbind(...)
  groups <- letters[seq_len(nrow(counts))]
  record(factor(groups[rep(row(counts), counts)], groups), factor(groups[rep(col(counts), counts)], groups))
}

cases <- list(
  iris = record(iris$Species, lda(Species ~ Sepal.Length + Sepal.Width, iris, CV = TRUE)$class),
  fgl = record(fgl$type, predict(lda(type ~ ., fgl))$class),
  two = from_counts(c(231, 27), c(32, 54)),
  two_symmetric = from_counts(c(10, 4), c(4, 7)),
  perfect = from_counts(c(5, 0), c(0, 7)),
  all_wrong = from_counts(c(0, 5), c(7, 0)),
  never_allocated = from_counts(c(8, 2, 0), c(1, 9, 0), c(3, 2, 0)),
  never_true = from_counts(c(8, 2, 1), c(1, 9, 2), c(0, 0, 0)),
  dense = from_counts(c(20, 3, 5), c(7, 15, 1), c(2, 6, 30))
)
write_json(cases, "tests/reference/confusion.json", digits = NA, auto_unbox = TRUE, na = "null")
