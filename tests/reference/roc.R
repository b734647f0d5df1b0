# Records pROC's curves, areas and intervals. Run from the repository's root: Rscript tests/reference/roc.R
suppressMessages({library(MASS); library(pROC); library(jsonlite)})

record <- function(true, score) {
  found <- roc(true, score, direction = "<", quiet = TRUE)
  best <- function(...) as.list(coords(found, "best", ret = c("threshold", "sensitivity", "specificity"), ...)[1, ])
  list(true = true, score = score, auc = as.numeric(found$auc), variance = var(found),
       interval = as.numeric(ci.auc(found))[-2], interval_80 = as.numeric(ci.auc(found, conf.level = 0.8))[-2],
       thresholds = head(found$thresholds[-1], -1), sensitivity = found$sensitivities,
       specificity = found$specificities, best = best(), best_by_cost = best(best.weights = c(3, 0.2)))
}
set.seed(1)
g <- rep(c("a", "b"), c(47, 33))
two <- list(
  normal = record(g, round(rnorm(80) + (g == "b"), 4)),
  ties = record(g, rbinom(80, 4, ifelse(g == "b", 0.65, 0.35))),
  reversed = record(g, round(rnorm(80) - 0.5 * (g == "b"), 2)),
  nearly_perfect = record(g, round(rnorm(80) + 3.2 * (g == "b"), 3)),
  missing = record(replace(g, 3, NA), replace(round(rnorm(80) + (g == "b"), 1), c(5, 50), NA))
)
crabs_loo <- roc(crabs$sex, lda(sex ~ FL + RW, crabs, CV = TRUE)$posterior[, 2], direction = "<", quiet = TRUE)
glass <- multiclass.roc(fgl$type, predict(lda(type ~ Mg + Al + Na, fgl))$posterior)
write_json(list(two = two, crabs = as.numeric(ci.auc(crabs_loo)), glass = as.numeric(glass$auc)),
           "tests/reference/roc.json", digits = NA, auto_unbox = TRUE, na = "null")
