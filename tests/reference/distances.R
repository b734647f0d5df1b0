# Records R's Mahalanobis distances. Run from the repository's root: Rscript tests/reference/distances.R
x <- as.matrix(iris[, 1:4])
groups <- split(iris[, 1:4], iris$Species)
means <- t(sapply(groups, colMeans))
pooled <- Reduce(`+`, lapply(groups, cov)) / 3
to_groups <- function(rows, covariance) {
  unname(sapply(1:3, function(k) mahalanobis(rows, means[k, ], covariance(k))))
}

# The last column is within 1e-5 of the sum of two others: lda would drop that axis, but solve() inverts it.
close <- cbind(x, x[, 1] + x[, 2] + 1e-5 * sin(1:150))
hilbert <- 1 / outer(1:8, 0:7, `+`)

recorded <- list(
  iris = mahalanobis(x, colMeans(x), cov(x)),
  setosa = mahalanobis(x, means[1, ], cov(groups$setosa)),
  inverted = mahalanobis(x, means[1, ], pooled, inverted = TRUE),
  uncentred = mahalanobis(x, FALSE, cov(x)),
  one_case = mahalanobis(c(6, 3, 4, 1), colMeans(x), cov(x)),
  close = mahalanobis(close, colMeans(close), cov(close)),
  hilbert = mahalanobis(diag(8), rep(0, 8), hilbert),
  lda = to_groups(x, function(k) pooled),
  qda = to_groups(x, function(k) cov(groups[[k]])),
  lda_groups = to_groups(means, function(k) pooled),
  qda_groups = to_groups(means, function(k) cov(groups[[k]]))
)
jsonlite::write_json(recorded, "tests/reference/distances.json", digits = NA)
