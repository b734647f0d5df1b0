# Records what R's model.matrix makes of random and chosen formulas. From the repository's root:
#   Rscript tests/reference/formulas.R [COUNT [FILE]]
# Each column is recorded as its sum under fixed random weights, which keeps the file small.
library(splines)
arguments <- commandArgs(TRUE)
count <- if (length(arguments) > 0) as.integer(arguments[1]) else 200
file <- if (length(arguments) > 1) arguments[2] else "tests/reference/formulas.json"
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
set.seed(20)

n <- 90
gaps <- function(v) replace(v, sample(n, 3), NA)
d <- data.frame(
  y = sample(c("p", "q", "r"), n, TRUE),
  x = round(runif(n, 1, 9), 2), z = gaps(round(rnorm(n), 2)), Sepal.Length = round(runif(n, 4, 8), 1),
  k = sample(1:4, n, TRUE), `a b` = gaps(round(rexp(n) + 0.1, 2)),
  f = gaps(sample(c("a", "B", "c"), n, TRUE)), g = factor(sample(c("v", "u"), n, TRUE), c("v", "unused", "u")),
  o = gaps(ordered(sample(c("lo", "mid", "hi", "top"), n, TRUE), c("lo", "mid", "hi", "top"))),
  l = gaps(sample(c(TRUE, FALSE), n, TRUE)), check.names = FALSE
)
weights <- round(runif(n, 1, 2), 3)
beyond <- transform(d[complete.cases(d), ][1:4, ], x = c(-2, 0.5, 5, 14))

pick <- function(...) sample(c(...), 1)
number <- function(depth = 2) {
  if (depth == 0 || runif(1) < 0.35) return(pick("x", "z", "Sepal.Length", "k", "`a b`"))
  a <- number(depth - 1)
  b <- number(depth - 1)
  pick(
    paste0(a, pick("+", " - ", "*"), b), sprintf("(%s)/%s", a, pick("x", "2.50", "1e1")), sprintf("-%s^2", a),
    sprintf("%s(%s)", pick("abs", "sin", "cos", "floor", "ceiling", "round"), a), sprintf("round(%s, 1)", a),
    sprintf("%s(abs(%s) + 1)", pick("log", "log2", "log10", "log1p", "sqrt"), a), sprintf("exp(%s/50)", a),
    sprintf("%s(%s, %s)", pick("pmin", "pmax"), a, b), sprintf("ifelse(%s, %s, 0)", condition(0), a),
    sprintf("%s - %s(%s, na.rm=TRUE)", a, pick("mean", "sd", "min", "max", "median"), b),
    sprintf("%s %s 2", a, pick("%%", "%/%")), "log(x, 2)", "log(base = 3, x)", "asin(x/10)", "as.numeric(o)", "x**-k", "l*x"
  )
}
condition <- function(depth = 1) {
  simple <- pick("x > 5", "z<=0", "l", "!l", "f == 'a'", "f != \"B\"", "k %in% c(1, 3)", "k %in% 2:3", "is.na(z)",
                 "o >= 'hi'", "f %in% c('a', 'c')", "g == 'u'", "!x < 4")
  if (depth == 0 || runif(1) < 0.5) simple else paste(simple, pick("&", "|"), condition(0))
}
variable <- function() {
  if (runif(1) < 0.55) return(pick("x", "z", "Sepal.Length", "k", "`a b`", "f", "f", "g", "o", "l"))
  pick(
    sprintf("I(%s)", number()), sprintf("I(%s)", number()), sprintf("I(%s)", condition()), sprintf("scale(x + %s)", number(1)),
    sprintf("log(abs(%s) + 2)", number()), sprintf("poly(%s, %s)", pick("x", "k", "log(x)"), pick("1", "2", "degree=3", "2, raw = T")),
    pick("bs(x, df = 5)", "bs(x, knots = c(3, 6), degree = 2)", "ns(x, 3)", "ns(z, df = 2)", "bs(z)"),
    pick("cut(x, 3)", "cut(z, c(-Inf, 0, Inf))", "cut(k, c(1, 2, 4), include.lowest = TRUE)", "cut(x, c(0, 4, 8), right = FALSE)"),
    pick("factor(k)", "as.factor(k)", "ordered(k)", "factor(f, levels = c('c', 'a'))", "factor(l)", "factor(o)"),
    pick("relevel(g, 'u')", "relevel(factor(f), ref = 'c')", "interaction(g, l)", "ifelse(x > 4, 'big', 'Small')"),
    pick("cbind(x, z)", "cbind(log(x), w = k)", "scale(cbind(x, k), scale = FALSE)", "is.na(z)")
  )
}
terms_of <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(variable())
  a <- terms_of(depth - 1)
  b <- terms_of(depth - 1)
  operator <- pick(" + ", " + ", "+", " + ", " * ", ":", "/", " %in% ", " - ", "^")
  if (operator == "^") sprintf("(%s + %s)^2", variable(), b)
  else if (runif(1) < 0.4) sprintf("(%s)%s(%s)", a, operator, b) else paste0(a, operator, b)
}

design <- function(formula, subset = NULL, new = FALSE) {
  frame <- eval(bquote(model.frame(.(as.formula(formula)), d, subset = .(if (!is.null(subset)) str2lang(subset)),
                                   drop.unused.levels = TRUE)))
  model <- attr(frame, "terms")
  strip <- function(m) m[, colnames(m) != "(Intercept)", drop = FALSE]
  m <- strip(model.matrix(model, frame))
  rows <- as.integer(rownames(m))
  result <- list(formula = formula, subset = subset, columns = I(colnames(m)), N = nrow(m), sums = I(colSums(m * weights[rows])))
  if (new) result$beyond <- strip(model.matrix(delete.response(model), model.frame(delete.response(model), beyond)))
  constant <- any(vapply(frame, function(v) is.logical(v) && length(unique(v)) < 2, TRUE))
  if (ncol(m) == 0 || ncol(m) > 40 || nrow(m) < 20 || constant) NULL else result
}

random <- list()
while (length(random) < count) {
  formula <- paste0("y ~ ", if (runif(1) < 0.05) ". + ", terms_of(sample(1:3, 1)), if (runif(1) < 0.12) pick(" - 1", " + 0"))
  case <- tryCatch(design(formula, if (runif(1) < 0.2) condition()), error = function(e) NULL)
  if (!is.null(case)) random[[length(random) + 1]] <- case
}

learned <- paste("y ~", c(
  "scale(x)", "scale(x, center = FALSE)", "scale(x, center = 2, scale = 3)", "poly(x, 4)", "bs(x)", "bs(x, df = 6, intercept = TRUE)",
  "bs(x, degree = 1, df = 3)", "bs(x, df = 5, Boundary.knots = c(2, 8))", "ns(x)", "ns(x, df = 4)", "ns(x, 3, intercept = TRUE)",
  "ns(x, knots = c(6, 3), Boundary.knots = c(0, 10))", "splines::ns(x, 2)"
))
chosen <- paste("y ~", c(
  "x:z + x:f", "f:g", "x %in% f", "x:l + z", "l:f", "(x + z) %in% (f + g)", "(f + g)/x", "x - (z - 1) + f", "-1 + x + l + f", "x:f + g:z + 0",
  "z:x + x + # a comment\n z", "I(x > 1e5 | k != 100000L & z < 0.00001)", "I(f == 'a\\'\"' | k == 2)", "I(k == '2')", "I(f < 'b')",
  "round(x - 0.005, 2) + round(x, 1) + round(x * 50, -1)", "I(x %/% 0.25) + I(-x %% 0.25)", "pmax(z, x, 3, na.rm = TRUE)",
  "cut(x * 1000, 4)", "cut(x + 1000, 3, right = FALSE, include.lowest = TRUE)", "cut(x, 3, labels = FALSE)", "cut(x, 2, dig.lab = 5)",
  "cut(x, c(0, 3, 6, 9), c('s', 'm', 'L'), ordered_result = TRUE)", "factor(k, labels = c('a', 'b', 'a', 'c'))", "factor(k/4 * 1e5)",
  "ordered(f, levels = c('c', 'a', 'B'))", "interaction(f, k, sep = '_', drop = TRUE)", "relevel(factor(k), ref = 3)", "as.numeric(g)",
  "as.numeric(factor(f))", "poly(x, deg = 2)", "ordered(round(x))", "ns(pmax(x, 4), df = 4)", "ifelse(l, f, 'none')", "I(cbind(x, z) * k)"
))
changes <- list(
  c("y ~ x * z + f", ". ~ . - x"), c("y ~ x + z", "~ .^2"), c("y ~ x + f - 1", "factor(.) ~ . + log(x)"), c("y ~ x + z", ". ~ f:. + k"),
  c("y ~ x + z - 1", ". ~ . + 1"), c("y ~ x + `a b`", "g ~ ."), c("y ~ x + z - z", ". ~ . + f")
)
words <- c("a", "B", "c", "A", "b", "_x", "a b", "a-b", "a.b", "a_b", "ab", "10", "2", "<5", ">5", "\u00e9", "e", "f", "Z", "(1)", "aB", "Ab")
jsonlite::write_json(
  list(
    data = d, weights = weights, beyond = setNames(beyond, names(d)), random = random, chosen = lapply(chosen, design),
    learned = suppressWarnings(lapply(learned, design, new = TRUE)),
    changes = lapply(changes, function(pair) c(pair, deparse(update(as.formula(pair[1]), as.formula(pair[2]))))),
    sorted = levels(factor(words))
  ),
  file, auto_unbox = TRUE, digits = I(12), dataframe = "columns", na = "null", null = "null"
)
