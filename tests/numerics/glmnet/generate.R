# Simulate small problems and record glmnet's answers. Run `Rscript generate.R` in this folder.
# NAME.rows.csv holds class, weight and features; NAME.path.csv, for each lambda, the intercepts and coefficients.
library(glmnet)
set.seed(1)

record <- function(name, X, n_classes, weight = rep(1, nrow(X))) {
  effects <- matrix(0, ncol(X), n_classes)
  effects[1:4, ] <- rnorm(4 * n_classes)
  y <- apply(exp(scale(X) %*% effects), 1, function(odds) sample(n_classes, 1, prob = odds)) - 1
  fit <- glmnet(X, factor(y), weights = weight, family = "multinomial", type.multinomial = "grouped",
                nlambda = 8, lambda.min.ratio = 0.02, control = list(thresh = 1e-13, maxit = 1e7))
  answers <- aperm(simplify2array(lapply(coef(fit), as.matrix)), c(2, 3, 1))
  save <- function(table, kind) {
    write.table(table, sprintf("%s.%s.csv", name, kind), sep = ",", row.names = FALSE, col.names = FALSE)
  }
  save(cbind(y, weight, X), "rows")
  save(signif(cbind(fit$lambda, t(apply(answers, 1, c))), 9), "path")
}

gaussian <- function(n, p) round(matrix(rnorm(n * p), n) + rnorm(n), 2)
counts <- function(n, rates) sapply(rates, function(rate, burden) rpois(n, rate * burden), exp(rnorm(n)))

record("simulated_two_classes", gaussian(80, 6), 2)
record("simulated_counts", counts(200, rep(c(0.1, 3, 0.2, 0.05), 4)), 4)
record("simulated_weighted", gaussian(200, 6), 9, weight = sample(1:4, 200, replace = TRUE))
record("simulated_wide", gaussian(30, 45), 3)
