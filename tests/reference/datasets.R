# Exports the data sets that R, MASS and ggplot2 hold, and records what R sees in them.
# export_datasets.py exports the others.
library(MASS)
sets <- list(iris = iris, crabs = crabs, fgl = fgl, mpg = as.data.frame(ggplot2::mpg),
             nottem = data.frame(date = seq(as.Date("1920-01-01"), by = "month", length.out = length(nottem)),
                                 temperature = as.numeric(nottem)))
for (name in names(sets))
  write.csv(sets[[name]], sprintf("pylda/datasets/%s.csv", name), row.names = FALSE, quote = FALSE)

describe <- function(d) list(
  rows = nrow(d), columns = I(setdiff(names(d), "date")), levels = lapply(Filter(is.factor, d), levels),
  # Weighting by the row number makes the sums depend on the order of the rows.
  sums = lapply(Filter(function(v) is.numeric(v) || is.factor(v), d), function(v) sum(as.numeric(v) * seq_along(v))))
jsonlite::write_json(lapply(sets, describe), "tests/reference/datasets.json", auto_unbox = TRUE, digits = NA)
