# Simulates a cohort whose censoring depends on x and site, and records what riskRegression and
# mice make of it. Run in this folder: Rscript designs.R
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(mice)})
set.seed(12)
n <- 400
horizon <- 5
x <- round(rnorm(n), 3)
site <- sample(c("north", "south"), n, replace = TRUE)
happens <- rexp(n, 0.08 * exp(0.8 * x))
leaves <- rexp(n, 0.07 * exp(0.5 * x + 0.6 * (site == "south")))
cohort <- data.frame(
  time = round(pmin(happens, leaves), 7), event = as.integer(happens < leaves), x, site,
  risk = round(1 - exp(-0.4 * exp(0.7 * x + rnorm(n, sd = 0.3))), 4)
)
write.csv(cohort, "cohort_dependent.csv", row.names = FALSE)

# Only losses before the horizon are modelled, so later ones are not shown to Score as censoring.
cut <- transform(cohort, south = as.numeric(site == "south"), event = ifelse(time > horizon, 1L, event))
# Score gives no net benefit. But the Brier score of c x flag is E - 2 c TP + c^2 (TP + FP), so three
# of them give the weighted TP and FP, and their covariance gives the error of the risk.
net_benefit <- function(threshold) {
  flag <- as.numeric(cohort$risk >= threshold)
  scored <- Score(
    list(none = 0 * flag, half = flag / 2, whole = flag), Hist(time, event) ~ x + south,
    data = cut, times = horizon, cens.model = "cox", metrics = c("auc", "brier"), null.model = FALSE,
    conservative = FALSE, keep = "vcov"
  )$Brier
  parts <- solve(rbind(c(1, 0, 0), c(1, -1, 1 / 4), c(1, -2, 1)))
  value <- parts %*% scored$score$Brier
  risk <- value[2] / value[3]
  slope <- c(0, 1, -risk) %*% parts / value[3]
  data.frame(
    threshold, net_benefit = mean(flag) * (risk - threshold) / (1 - threshold),
    ppv = risk, ppv_se = sqrt(slope %*% scored$vcov %*% t(slope))
  )
}
write.csv(do.call(rbind, lapply(c(0, 0.2, 0.3, 0.5), net_benefit)), "expected_dependent.csv", row.names = FALSE)

# Rubin's rules with Barnard and Rubin's degrees of freedom, and Student's quantiles.
pooled <- do.call(rbind, lapply(c(Inf, 20, 4), function(clusters) {
  p <- pool.scalar(c(0.10, 0.13, 0.11), c(4e-4, 5e-4, 3e-4), n = min(clusters, 1e12), k = 1)
  data.frame(complete_df = clusters - 1, value = p$qbar, variance = p$t, df = p$df, t = qt(0.975, p$df))
}))
write.csv(pooled, "expected_pooled.csv", row.names = FALSE)

reverse <- survfit(Surv(time, 1 - event) ~ site, cohort)
write.csv(data.frame(site = c("north", "south"), median = quantile(reverse, 0.5)$quantile[, 1]),
          "expected_follow_up.csv", row.names = FALSE)
