# fread, lm and summary. The last line printed is the slope of x1.
table <- data.table::fread(commandArgs(trailingOnly = TRUE)[1], nThread = parallel::detectCores())
fit <- lm(y ~ ., table)
print(summary(fit))
cat(format(coef(fit)[["x1"]], digits = 17), "\n", sep = "")
