//! Differences between two groups, each with an interval, so that chance is not reported as an effect.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// How many standard errors an effect must measure for four tests in five to find it.
const DETECTABLE: f64 = 2.8;
/// With fewer cases in a group, no difference between two rates can reach 95% confidence.
const MIN_FOR_RATES: u64 = 4;
/// With fewer sessions in a group, a single dear one decides its mean.
const MIN_FOR_RATIOS: usize = 10;

/// A difference, and the interval that holds the true one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    /// What was measured: a share of the baseline, or for rates their difference.
    pub change: f64,
    /// Its lower and upper bound; `None` if there are too few cases.
    pub interval: Option<(f64, f64)>,
    /// Whether the interval leaves out zero.
    pub is_clear: bool,
}

impl Difference {
    fn new(change: f64, interval: Option<(f64, f64)>) -> Self {
        let interval = interval.filter(|(low, high)| low.is_finite() && high.is_finite());
        Self { change, interval, is_clear: interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0) }
    }

    /// Of pairs of a baseline and another value, by Student's paired test at 95%. `None` if the baseline is zero.
    pub fn of_pairs(pairs: &[(f64, f64)]) -> Option<Self> {
        let (change, deviation) = relative_differences(pairs)?;
        let margin = || t_quantile(0.95, pairs.len() - 1) * deviation / (pairs.len() as f64).sqrt();
        Some(Self::new(change, (pairs.len() > 2).then(|| (change - margin(), change + margin()))))
    }

    /// Of two rates, each given as successes and cases, by Newcombe's method at 95%.
    pub fn of_rates(baseline: (u64, u64), other: (u64, u64)) -> Self {
        let [(base, base_low, base_high), (rate, low, high)] = [baseline, other].map(wilson);
        let change = rate - base;
        let interval =
            (change - (rate - low).hypot(base_high - base), change + (high - rate).hypot(base - base_low));
        Self::new(change, (baseline.1.min(other.1) >= MIN_FOR_RATES).then_some(interval))
    }

    /// Of two ratios of sums, such as dollars over prompts, where each session gives a numerator and a denominator.
    ///
    /// The confidence is 99%, because a report has several of these, and the costs of sessions have long tails.
    /// `None` if a ratio is zero.
    pub fn of_ratios(baseline: &[(f64, f64)], other: &[(f64, f64)]) -> Option<Self> {
        let (base, base_error) = log_ratio(baseline)?;
        let (ratio, error) = log_ratio(other)?;
        let smaller = baseline.len().min(other.len());
        let margin = || t_quantile(0.99, smaller - 1) * base_error.hypot(error);
        let bound = |margin: f64| (ratio - base + margin).exp_m1();
        Some(Self::new(bound(0.0), (smaller >= MIN_FOR_RATIOS).then(|| (bound(-margin()), bound(margin())))))
    }
}

/// About how many pairs it takes to show a difference of the measured size, or of a twentieth if that is more.
pub fn pairs_needed(pairs: &[(f64, f64)]) -> usize {
    let (change, deviation) = relative_differences(pairs).unwrap_or_default();
    // One pair shows no spread. Runs of a real model differ by about this much.
    let deviation = if pairs.len() < 2 { 0.3 } else { deviation };
    ((DETECTABLE * deviation / change.abs().max(0.05)).powi(2).ceil() as usize + 2).max(3)
}

/// The mean and the standard deviation of the differences, as shares of the baseline's mean.
fn relative_differences(pairs: &[(f64, f64)]) -> Option<(f64, f64)> {
    let count = pairs.len() as f64;
    let baseline = pairs.iter().map(|(base, _)| base).sum::<f64>() / count;
    let differences = || pairs.iter().map(|(base, other)| (other - base) / baseline);
    let mean = differences().sum::<f64>() / count;
    let variance =
        differences().map(|difference| (difference - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    (baseline > 0.0).then(|| (mean, variance.sqrt()))
}

/// The logarithm of a ratio of sums, and its standard error by the jackknife.
fn log_ratio(sessions: &[(f64, f64)]) -> Option<(f64, f64)> {
    let (top, bottom) = sessions.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let whole = (top / bottom).ln();
    let count = sessions.len() as f64;
    let squares: f64 =
        sessions.iter().map(|it| (((top - it.0) / (bottom - it.1)).ln() - whole).powi(2)).sum();
    whole.is_finite().then(|| (whole, (squares * (count - 1.0) / count).sqrt()))
}

/// A rate with Wilson's 95% bounds, corrected for continuity.
fn wilson((successes, cases): (u64, u64)) -> (f64, f64, f64) {
    let cases = cases.max(1) as f64;
    let z = 1.96_f64;
    let rate = successes as f64 / cases;
    let bound = |side: f64| {
        let shifted = (rate + side * 0.5 / cases).clamp(0.0, 1.0);
        let spread = z * (shifted * (1.0 - shifted) / cases + z * z / (4.0 * cases * cases)).sqrt();
        (shifted + z * z / (2.0 * cases) + side * spread) / (1.0 + z * z / cases)
    };
    (rate, bound(-1.0), bound(1.0))
}

/// The half-width, in standard errors, of a two-sided interval with this `confidence`.
fn t_quantile(confidence: f64, degrees: usize) -> f64 {
    let distribution = StudentsT::new(0.0, 1.0, degrees as f64);
    distribution.map_or(f64::INFINITY, |distribution| distribution.inverse_cdf(0.5 + confidence / 2.0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    const EXPERIMENTS: usize = 400;

    fn log_normal(rng: &mut TestRng, spread: f64) -> f64 {
        let normal = (0..12).map(|_| f64::from(rng.next_u32()) / f64::from(u32::MAX)).sum::<f64>() - 6.0;
        (spread * normal).exp()
    }

    /// The shares of simulated experiments that report a difference, and whose interval holds the true one.
    fn simulate(effect: f64, experiment: impl Fn(&mut TestRng) -> Option<Difference>) -> (f64, f64) {
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let found: Vec<_> = (0..EXPERIMENTS).filter_map(|_| experiment(&mut rng)).collect();
        let holds =
            |found: &&Difference| found.interval.is_some_and(|(low, high)| (low..=high).contains(&effect));
        let [clear, right] =
            [found.iter().filter(|it| it.is_clear).count(), found.iter().filter(holds).count()];
        (clear as f64 / EXPERIMENTS as f64, right as f64 / EXPERIMENTS as f64)
    }

    /// Sessions of very different lengths and prices, of which a tenth are held out.
    fn holdout(sessions: usize, effect: f64) -> (f64, f64) {
        let group = |rng: &mut TestRng, count, factor: f64| {
            let session = |_| {
                let prompts = (3.0 * log_normal(rng, 1.0)).ceil();
                (prompts * factor * log_normal(rng, 0.8), prompts)
            };
            (0..count).map(session).collect::<Vec<_>>()
        };
        simulate(effect, |rng| {
            Difference::of_ratios(&group(rng, sessions / 10, 1.0), &group(rng, sessions, 1.0 + effect))
        })
    }

    #[test]
    fn a_holdout_seldom_reports_an_effect_that_is_not_there() {
        assert_eq!(holdout(90, 0.0).0, 0.0);
        for sessions in [100, 500] {
            assert!(holdout(sessions, 0.0).0 <= 0.05, "{:?}", holdout(sessions, 0.0));
        }
    }

    #[test]
    fn a_holdout_finds_a_real_effect_and_its_interval_holds_it() {
        let (clear, right) = holdout(1_500, -0.4);
        assert!(clear >= 0.9 && right >= 0.95, "{clear} {right}");
    }

    #[test]
    fn paired_runs_find_a_real_effect_and_no_other() {
        let trial = |effect: f64| {
            let pair = |rng: &mut TestRng| (log_normal(rng, 0.15), (1.0 + effect) * log_normal(rng, 0.15));
            simulate(effect, |rng| Difference::of_pairs(&Vec::from_iter((0..8).map(|_| pair(rng)))))
        };
        assert!(trial(0.0).0 <= 0.075 && trial(-0.3).0 >= 0.9 && trial(-0.3).1 >= 0.925);
    }

    #[test]
    fn the_quantiles_and_bounds_are_those_of_the_tables() {
        for (confidence, degrees, expected) in [(0.95, 2, 4.303), (0.95, 9, 2.262), (0.99, 9, 3.250)] {
            assert!((t_quantile(confidence, degrees) / expected - 1.0).abs() < 0.01);
        }
        // The first example in Newcombe's paper of 1998.
        let (low, high) = Difference::of_rates((48, 80), (56, 70)).interval.unwrap();
        assert!((low - 0.0428).abs() < 1e-3 && (high - 0.3422).abs() < 1e-3, "{low} {high}");
        assert!(
            !Difference::of_rates((3, 3), (0, 3)).is_clear && Difference::of_rates((4, 4), (0, 4)).is_clear
        );
    }
}
