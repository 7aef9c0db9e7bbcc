# Simulated cohorts, and what R's survival and riskRegression make of them.
#
# Run `Rscript curves.R` in this folder. It rewrites the CSV files beside it, with which
# test_agreement.py compares the package. Nothing here uses the package.

suppressPackageStartupMessages({
  library(survival)
  library(riskRegression)
})

THRESHOLDS <- c(0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
HORIZON <- 5
# Score takes someone censored at the horizon itself as unknown, so it gets one between two times.
SCORE_HORIZON <- 4.9

simulate <- function(n, death_rate) {
  x <- rnorm(n)
  score <- rnorm(n)
  rate <- 0.06 * exp(0.7 * x + 0.5 * score)
  times <- cbind(runif(n, 0, 16), rexp(n, rate), rexp(n) / (death_rate * exp(0.3 * x)))
  data.frame(
    # Rounding ties risks with each other and with thresholds, and times with the horizon.
    base = round(1 - exp(-HORIZON * 0.065 * exp(0.7 * x)), 2),
    extended = round(1 - exp(-HORIZON * rate), 2),
    time = ceiling(4 * apply(times, 1, min)) / 4,
    event = apply(times, 1, which.min) - 1,
    weight = 1
  )
}

# Everyone with the event, and one or two in five of the others.
subsample <- function(cohort) {
  weight <- ifelse(cohort$event == 1, 1, sample(c(2.5, 5), nrow(cohort), replace = TRUE))
  cohort$weight <- weight
  cohort[runif(nrow(cohort)) < 1 / weight, ]
}

# Risk by the horizon, and each person's weight times its derivative by that weight.
risk_by_horizon <- function(people) {
  competing <- any(people$event == 2)
  people$outcome <- if (competing) factor(people$event, 0:2) else people$event
  people$id <- seq_len(nrow(people))
  fit <- survfit(Surv(time, outcome) ~ 1, people, weights = weight, id = id, influence = TRUE)
  at <- findInterval(HORIZON, fit$time)
  if (competing) {
    state <- match("1", fit$states)
    start <- dim(fit$influence.pstate)[2] - length(fit$time)  # some versions add time 0
    risk <- fit$pstate[at, state]
    influence <- fit$influence.pstate[, at + start, state]
    se <- fit$std.err[at, state]
  } else {
    risk <- 1 - fit$surv[at]
    influence <- -fit$influence.surv[, at]
    se <- fit$std.err[at] * if (fit$logse) fit$surv[at] else 1
  }
  # Versions differ in whether the influence includes the weight. The standard error settles it.
  gives_se <- function(values) isTRUE(all.equal(sqrt(sum(values^2)), se))
  if (!gives_se(influence)) influence <- influence * people$weight
  stopifnot(gives_se(influence))
  list(risk = risk, influence = influence)
}

# Net benefit = share flagged x (risk among them - threshold) / (1 - threshold).
net_benefit <- function(cohort, flagged, threshold) {
  share <- weighted.mean(flagged, cohort$weight)
  among <- risk_by_horizon(cohort[flagged, ])
  influence <- cohort$weight * (flagged - share) / sum(cohort$weight) * (among$risk - threshold)
  influence[flagged] <- influence[flagged] + share * among$influence
  list(
    value = share * (among$risk - threshold) / (1 - threshold),
    influence = influence / (1 - threshold)
  )
}

curves <- function(cohort) {
  do.call(rbind, lapply(THRESHOLDS, function(threshold) {
    risks <- list(base = cohort$base, extended = cohort$extended, treat_all = rep(1, nrow(cohort)))
    found <- lapply(risks, function(risk) net_benefit(cohort, risk >= threshold, threshold))
    found$difference <- Map(`-`, found$extended, found$base)
    data.frame(
      horizon = HORIZON, threshold = threshold, model = names(found),
      value = sapply(found, `[[`, "value"),
      se = sapply(found, function(each) sqrt(sum(each$influence^2)))
    )
  }))
}

accuracy <- function(cohort) {
  weighted <- any(cohort$weight != 1)
  # Score takes no weights. Copies of people give the same estimates, but not the same errors.
  if (weighted) cohort <- cohort[rep(seq_len(nrow(cohort)), 2 * cohort$weight), ]
  scored <- Score(
    list(base = cohort$base, extended = cohort$extended), Hist(time, event) ~ 1,
    data = cohort, times = SCORE_HORIZON, cause = 1, cens.model = "km", null.model = FALSE
  )
  data.frame(
    horizon = SCORE_HORIZON, model = scored$AUC$score$model,
    auc = scored$AUC$score$AUC, auc_se = if (weighted) NA else scored$AUC$score$se,
    brier = scored$Brier$score$Brier, brier_se = if (weighted) NA else scored$Brier$score$se
  )
}

save <- function(table, name) {
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
}

set.seed(1)
cohorts <- list(
  survival = simulate(300, death_rate = 0),
  competing = simulate(300, death_rate = 0.04),
  weighted = subsample(simulate(600, death_rate = 0.04))
)
of_each <- function(measure) {
  do.call(rbind, Map(function(name, people) cbind(cohort = name, measure(people)), names(cohorts), cohorts))
}
for (name in names(cohorts)) save(cohorts[[name]], paste0("cohort_", name))
save(of_each(curves), "expected_curves")
save(of_each(accuracy), "expected_accuracy")
