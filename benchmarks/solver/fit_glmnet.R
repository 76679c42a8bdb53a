# Time glmnet on the problem in a folder, and leave its answer there. Usage: Rscript fit_glmnet.R FOLDER
suppressMessages({library(glmnet); library(Matrix)})
setwd(commandArgs(trailingOnly = TRUE)[1])
X <- as(readMM("X.mtx"), "CsparseMatrix")
y <- factor(scan("y.txt", quiet = TRUE))
lambdas <- scan("lambdas.txt", quiet = TRUE)

control <- list(maxit = 1e7)  # so that no lambda is cut short
seconds <- system.time(
  fit <- glmnet(X, y, family = "multinomial", type.multinomial = "grouped", lambda = lambdas, control = control)
)

# In C order this is lambdas x (intercept, features) x classes.
weights <- aperm(simplify2array(lapply(coef(fit), as.matrix)), c(3, 1, 2))
writeBin(as.vector(weights), "glmnet.f64")
cat(format(packageVersion("glmnet")), seconds[["elapsed"]], seconds[["user.self"]] + seconds[["sys.self"]], "\n")
