# Records R's MANOVA, canonical correlations, one-way ANOVA and klaR's stepwise selection on the bundled data.
# Usage: Rscript tests/reference/inference.R
read <- function(name) read.csv(file.path("pylda/datasets", paste0(name, ".csv")), stringsAsFactors = TRUE)
design <- function(name, formula) {
  frame <- model.frame(as.formula(formula), read(name))
  list(x = model.matrix(terms(frame), frame)[, -1, drop = FALSE], g = factor(model.response(frame)))
}

tests <- function(name, formula) {
  d <- design(name, formula)
  model <- manova(d$x ~ d$g)
  rows <- sapply(c("Wilks", "Pillai", "Hotelling-Lawley", "Roy"),
                 function(test) summary(model, test = test)$stats[1, -1])
  sums <- summary(model)$SS
  list(data = name, formula = formula, manova = unname(t(rows)),
       eigenvalue = I(Re(summary(model)$Eigenvalues[1, seq_len(min(ncol(d$x), nlevels(d$g) - 1))])),
       correlation = I(cancor(d$x, model.matrix(~ d$g)[, -1, drop = FALSE])$cor),
       between = unname(sums[[1]]), within = unname(sums$Residuals),
       univariate = unname(t(apply(d$x, 2, function(y) unlist(anova(lm(y ~ d$g))[1, 4:5])))))
}

stepwise <- function(name, formula, niveau) {
  found <- klaR::greedy.wilks(as.formula(formula), read(name), niveau = niveau)$results
  list(data = name, formula = formula, niveau = niveau, steps = lapply(found, I))
}

jsonlite::write_json(list(
  tests = list(
    tests("iris", "Species ~ ."),
    tests("fgl", "type ~ ."),
    tests("fgl", "type ~ Mg + Al + Ba"),
    tests("crabs", "sp ~ FL + RW + CL + CW + BD + sex"),
    tests("cuckoos", "species ~ length + breadth"),
    tests("mpg", "drv ~ log(displ) + poly(hwy, 2) + factor(year)"),
    tests("Smarket", "Direction ~ Lag1 + Lag2")),
  stepwise = list(
    stepwise("iris", "Species ~ .", 0.2),
    stepwise("iris", "Species ~ .", 0.01),
    stepwise("iris", "Species ~ Sepal.Length", 0.2),
    stepwise("fgl", "type ~ .", 0.2),
    stepwise("fgl", "type ~ .", 1),
    stepwise("crabs", "sex ~ FL + RW + CL + CW + BD", 0.2),
    stepwise("mpg", "class ~ displ + year + cyl + cty + hwy", 0.1),
    stepwise("Smarket", "Direction ~ Lag1 + Lag2 + Lag3 + Lag4 + Lag5 + Volume", 0.5))),
  "tests/reference/inference.json", digits = I(15), auto_unbox = TRUE)
