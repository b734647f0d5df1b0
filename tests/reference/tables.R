# Records how R prints random tables, their proportions and their margins.
# Usage: Rscript tests/reference/tables.R [cases] [output file]
args <- commandArgs(TRUE)
count <- if (length(args)) as.integer(args[1]) else 60
path <- if (length(args) > 1) args[2] else "tests/reference/tables.json"
set.seed(1)

pick <- function(x) x[sample(length(x), 1)]
words <- function(n) {
  most <- pick(c(2, 5, 10, 25))
  unique(replicate(n, paste(sample(c(letters, "\u4e2d", "_"), sample(most, 1), TRUE), collapse = "")))
}
random_vector <- function(n, k) {
  levels <- switch(sample(4, 1), words(k), sample(-5:120, k), round(rnorm(k), 2), c(TRUE, FALSE))
  x <- levels[sample(length(levels), n, TRUE, runif(length(levels))^2)]
  if (runif(1) < 0.3) x[sample(n, 2)] <- NA
  if (is.character(x)) factor(x, levels) else x
}
shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
case <- function() {
  ways <- pick(c(1, 1, 2, 2, 2, 2, 3, 4))
  n <- pick(c(5, 20, 60))
  vectors <- replicate(ways, random_vector(n, sample(c(14, 7, 3, 2)[ways], 1)), simplify = FALSE)
  # R pads a title by its bytes, which misaligns the header unless it is ASCII.
  titles <- replicate(ways, if (runif(1) < 0.3) "" else gsub("\u4e2d", ".", words(1)))
  useNA <- pick(c("no", "no", "no", "ifany", "always"))
  t <- do.call(table, c(unname(vectors), list(dnn = titles, useNA = useNA)))
  margin <- sort(sample(ways, sample(max(1, ways - 1), 1)))
  list(vectors = lapply(vectors, function(x) list(values = I(as.vector(x)), levels = I(as.character(levels(x))))),
       titles = I(titles), useNA = useNA, margin = I(margin), table = shown(t), proportions = shown(prop.table(t)),
       by_margin = shown(prop.table(t, margin)), rounded = shown(round(prop.table(t, margin), 3)),
       sums = shown(addmargins(t)), margin_sums = shown(addmargins(t, margin)))
}
jsonlite::write_json(replicate(count, case(), simplify = FALSE), path, auto_unbox = TRUE, na = "null")
