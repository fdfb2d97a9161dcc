# The jobs as a user of R would write them: Rscript peer.R JOB DATA. The last line printed is the slope of x1,
# or for a lasso the sum of the slopes' sizes.
arguments <- commandArgs(trailingOnly = TRUE)
cores <- parallel::detectCores()
table <- data.table::fread(arguments[2], nThread = cores)

reported <- function(fit) {
  print(summary(fit))
  coef(fit)[["x1"]]
}

slope <- switch(arguments[1],
  lm = reported(lm(y ~ ., table)),
  glm = reported(glm(y ~ ., binomial, table)),
  rlm = reported(MASS::rlm(y ~ ., table)),
  quantreg = coef(quantreg::rq(y ~ ., tau = 0.9, data = table, method = "pfn"))[["x1"]],
  fixest = reported(
    fixest::feols(y ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year, table, cluster = ~worker, nthreads = cores)
  ),
  fepois = reported(
    fixest::fepois(y ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year, table, cluster = ~worker, nthreads = cores)
  ),
  glmnet = {
    set.seed(0)
    family <- if (all(table$y %in% 0:1)) "binomial" else "gaussian"
    fit <- glmnet::cv.glmnet(as.matrix(table[, !"y"]), table$y, family = family)
    sum(abs(coef(fit, s = "lambda.min")[-1]))
  },
  data.table = {
    fits <- table[, as.list(.lm.fit(cbind(1, x0, x1), y)$coefficients), by = g]
    data.table::fwrite(fits)
    fits[g == 99999][[4]]
  }
)
cat(format(slope, digits = 17), "\n", sep = "")
