# Records how R prints random numbers, named vectors and matrices.
# Usage: Rscript tests/reference/printing.R [cases of each kind] [output file]
args <- commandArgs(TRUE)
count <- if (length(args)) as.integer(args[1]) else 100
path <- if (length(args) > 1) args[2] else "tests/reference/printing.json"
set.seed(1)

pick <- function(x) x[sample(length(x), 1)]
numbers <- function(n) {
  size <- 10^pick(c(-20:20, rep(-5:6, 4), -150, -100, -99, 99, 100))
  x <- switch(sample(7, 1),
    rnorm(n) * size,
    signif(rnorm(n) * size, sample(8, 1)),
    signif(runif(n) * size * 10^sample(-4:4, n, TRUE), sample(9, n, TRUE)),
    round(rnorm(n) * 100, sample(0:4, 1)),
    size * (1 - 10^-sample(9, n, TRUE) * runif(n)),  # rounds up to a power of ten, or just fails to
    sample(-20:20, n, TRUE) * size,
    sample(2000, n, TRUE) / 2^sample(0:12, 1))       # exact ties
  if (runif(1) < 0.2) x[sample(n, 1)] <- pick(c(NA, NaN, Inf, -Inf, 0, -0))
  if (runif(1) < 0.1) x <- sample(c(-9:9, NA), n, TRUE) * pick(c(1L, 13L, 100000L))
  x
}
alphabet <- c(letters, letters, LETTERS, 0:9, ".", "_", " ", "\u00e9", "\u4e2d", "e\u0301", "\U1F600", "\\", "\n", "\001", "\"")
words <- function(n, from = alphabet) {
  most <- pick(c(2, 5, 8, 12, 12, 30, 90))
  replicate(n, paste(sample(from, sample(most, 1), TRUE), collapse = ""))
}
exact <- function(x) list(integer = is.integer(x), values = I(sprintf("%.17g", as.numeric(x))))
shown <- function(x, digits) paste(capture.output(print(x, digits = digits)), collapse = "\n")
some_digits <- function() pick(c(7, 7, 7, 7, 1:6, 10))

format_case <- function() {
  x <- numbers(sample(5, 1)); digits <- some_digits()
  list(x = exact(x), digits = digits, text = I(format(x, digits = digits)))
}
label_case <- function() {
  x <- signif(numbers(1), 12)
  list(x = exact(x), text = if (is.na(x)) "<NA>" else levels(factor(x)))
}
vector_case <- function() {
  x <- numbers(sample(12, 1)); names(x) <- words(length(x)); digits <- some_digits()
  list(x = exact(x), names = I(names(x)), digits = digits, text = shown(x, digits))
}
matrix_case <- function() {
  n <- sample(3, 1); p <- sample(9, 1); digits <- some_digits()
  columns <- replicate(p, as.numeric(numbers(n)), simplify = FALSE)
  m <- matrix(unlist(columns), n, dimnames = list(words(n), words(p)))
  # R pads a title by its bytes, which misaligns the header unless it is ASCII.
  if (runif(1) < 0.4) names(dimnames(m)) <- replace(words(2, c(letters, " ")), sample(4, 1), "")[1:2]
  list(columns = lapply(columns, exact), rows = I(rownames(m)), names = I(colnames(m)),
       titles = if (is.null(names(dimnames(m)))) c("", "") else names(dimnames(m)), digits = digits, text = shown(m, digits))
}
kinds <- list(format = format_case, label = label_case, vector = vector_case, matrix = matrix_case)
jsonlite::write_json(lapply(kinds, function(case) replicate(count, case(), simplify = FALSE)), path, auto_unbox = TRUE)
