# Records what MASS gives for the calls in tests/models/test_against_mass.py.
# From the repository's root: Rscript tests/reference/mass.R
library(MASS)

set.seed(1)
sets <- list(
  iris = iris, crabs = crabs, fgl = fgl,
  cuckoos = read.csv("pylda/datasets/cuckoos.csv", stringsAsFactors = TRUE),
  Smarket = read.csv("pylda/datasets/Smarket.csv", stringsAsFactors = TRUE)
)
sets$wide <- data.frame(g = factor(rep(c("a", "b", "c"), 4)), matrix(round(rnorm(12 * 20), 2), 12))
sets$near <- transform(iris, Sum = Sepal.Length + Petal.Width + round(rnorm(150), 2) * 1e-4)

record <- function(fn, formula, data, args = list(), how = list()) {
  frame <- sets[[data]]
  capture.output(fit <- suppressWarnings(do.call(fn, c(list(as.formula(formula), quote(frame)), args))))
  cv <- isTRUE(args$CV)
  result <- if (cv) fit else do.call(predict, c(list(fit), how))
  rows <- unique(round(seq(1, nrow(frame), length.out = 10)))
  want <- list(rows = rows - 1, posterior = unname(result$posterior[rows, ]))
  if (!cv && !length(how)) {
    printed <- capture.output(print(fit))
    want$print <- printed[grep("^Prior", printed):length(printed)]
    want <- c(want, lapply(fit[intersect(names(fit), c("prior", "means", "scaling", "svd", "ldet"))], unname))
  }
  if (!is.null(result[["x"]])) want$x <- unname(result[["x"]][rows, , drop = FALSE])
  list(fn = fn, formula = formula, data = data, args = args, predict = how, want = want)
}

cases <- list()
add <- function(...) cases[[length(cases) + 1]] <<- record(...)
models <- list(
  iris = "Species ~ .", crabs = "interaction(sp, sex) ~ FL + RW + CL + CW + BD",
  cuckoos = "species ~ length + breadth", Smarket = "Direction ~ Lag1 + Lag2 + Volume", fgl = "type ~ ."
)
for (data in names(models)) for (fn in if (data == "fgl") "lda" else c("lda", "qda")) {
  formula <- models[[data]]
  k <- nlevels(model.frame(as.formula(formula), sets[[data]])[[1]])
  prior <- seq_len(k) / sum(seq_len(k))
  for (args in list(
    list(), list(CV = TRUE), list(prior = prior), list(method = "mle"),
    list(method = "mle", prior = prior, CV = TRUE), list(method = "t"), list(method = "t", nu = 12, prior = prior)
  )) add(fn, formula, data, args)
  hows <- list(list(prior = prior), list(method = "predictive"), list(method = "debiased", prior = prior))
  hows <- c(hows, if (fn == "lda") list(list(dimen = 1), list(dimen = 1, method = "predictive"), list(dimen = 1, method = "debiased"))
                  else list(list(method = "looCV"), list(method = "looCV", prior = prior)))
  for (how in hows) add(fn, formula, data, how = how)
  if (data %in% c("iris", "cuckoos")) for (method in c("mle", "t")) for (how in hows[2:3]) add(fn, formula, data, list(method = method), how)
}
add("lda", "Species ~ Petal.Width", "iris")
add("lda", "g ~ .", "wide")
add("lda", "Species ~ .", "near")
add("lda", "Species ~ .", "near", list(CV = TRUE))
add("lda", "Species ~ .", "near", list(tol = 1e-3))
add("qda", "Species ~ .", "near")
add("lda", "Species ~ . + I(Sepal.Length + Petal.Length)", "iris")
add("lda", "Species ~ . + I(Sepal.Length + Petal.Length)", "iris", list(CV = TRUE))
add("lda", "Species ~ .", "iris", list(prior = c(0, 0.5, 0.5)))

# method = "mve" is random, so record its spread over seeds.
spread <- function(fn, measure) apply(sapply(1:100, function(seed) {
  set.seed(seed)
  fit <- fn(Species ~ ., iris, method = "mve")
  c(sum(predict(fit)$class == iris$Species), measure(fit))
}), 1, range)
mve <- list(lda = spread(lda, function(fit) fit$svd), qda = spread(qda, function(fit) fit$ldet))

recorded <- list(versions = paste(R.version.string, "MASS", packageVersion("MASS")), data = sets[c("wide", "near")], cases = cases, mve = mve)
jsonlite::write_json(recorded, "tests/reference/mass.json", auto_unbox = TRUE, digits = I(15), dataframe = "columns")
