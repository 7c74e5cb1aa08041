//! Each parameter's result, and how the search came to it.

use std::collections::BTreeMap;

use super::{View, title_of};
use crate::diagnostic::{name_list, rounded};
use crate::identify::{Estimate, Search, Verdict};
use crate::model::ParameterType;
use crate::report::grouping::Owners;
use crate::report::page::{Cell, Gauge, Part, Plot, Role, Table, Tone};

/// With more parameters, each type has a tab of its own.
const MOST_ROWS: usize = 20;
/// Times the value.
const FAR_BOUND: f64 = 100.0;

fn badge(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Verdict::Identifiable => Tone::Good,
        Verdict::Weak | Verdict::Unknown => Tone::Warn,
        Verdict::Suspect => Tone::Bad,
        Verdict::HeldBack | Verdict::NotIdentifiable => Tone::Plain,
    };
    Cell::Badge(tone, verdict.to_string())
}

/// `joint_viscous_friction` as "viscous friction".
fn spoken(kind: &str) -> String {
    let families = ["joint_", "link_", "actuator_"].into_iter();
    let mut rests = families.filter_map(|family| kind.strip_prefix(family));
    let rest = rests.next().unwrap_or(kind);
    rest.trim_end_matches("_seconds").replace(['_', '.'], " ")
}

/// A parameter's owner, and what it is of that owner.
fn split(name: &str) -> (&str, String) {
    let (kind, owner) = name.split_once(':').unwrap_or((name, ""));
    (owner, spoken(kind))
}

fn label(name: &str) -> String {
    let (owner, kind) = split(name);
    format!("{owner} {kind}")
}

/// With as many digits as it takes to tell its ends apart.
fn range(ends: Option<[f64; 2]>, fewest: usize) -> Cell {
    Cell::Number(ends.map_or("–".to_owned(), |[low, high]| {
        let digits = (fewest..8).find(|&digits| rounded(low, digits) != rounded(high, digits));
        let [low, high] = [low, high].map(|end| rounded(end, digits.unwrap_or(fewest)));
        format!("{low} to {high}")
    }))
}

/// A bound that is far beyond the value only keeps the search finite, and is not shown.
fn bounds(own: &Estimate) -> Cell {
    let values = [own.initial, own.fitted].into_iter().flatten();
    let size = values
        .chain(own.plausible_range.into_iter().flatten())
        .map(f64::abs)
        .fold(0.0, f64::max);
    match own.bounds {
        Some([low, high]) if high > FAR_BOUND * size => {
            Cell::Number(format!("from {}", rounded(low, 3)))
        }
        near => range(near, 3),
    }
}

fn caveats(estimates: &[Estimate]) -> Option<Part> {
    let mut table = Table::new(["Parameter", "Reasons for doubt"]);
    for own in estimates.iter().filter(|own| !own.caveats.is_empty()) {
        table.row([label(&own.name).into(), own.caveats.join("; ").into()]);
    }
    let summary = "Every reason for doubt".to_owned();
    (!table.is_empty()).then(|| Part::Folded(summary, vec![Part::Table(table.scrolled())]))
}

fn table(estimates: &[&Estimate]) -> Part {
    let has_spreads = estimates.iter().any(|own| own.spread.is_some());
    let headings = [
        "Joint or link",
        "Parameter",
        "Unit",
        "Start",
        "Result",
        "",
        "Plausible range",
        "95% interval",
        "Bounds",
    ];
    let spread = has_spreads.then_some("By recording");
    let mut table = Table::new(headings.into_iter().chain(spread).chain(["Verdict", ""]));
    for own in estimates {
        let (owner, kind) = split(&own.name);
        let cells = [
            owner.into(),
            kind.into(),
            (&own.unit).into(),
            Cell::number(own.initial),
            Cell::number(own.fitted),
            Cell::Gauge(Gauge {
                start: own.initial,
                result: own.fitted,
                interval: own.plausible_range.or(own.interval_95),
                bounds: own.bounds,
            }),
            range(own.plausible_range, 3),
            range(own.interval_95, 4),
            bounds(own),
        ];
        let bound = match own.at_bound {
            true => Cell::Badge(Tone::Warn, "at a bound".to_owned()),
            false => "".into(),
        };
        let spread = has_spreads.then(|| range(own.spread, 3));
        table.row((cells.into_iter().chain(spread)).chain([badge(own.verdict), bound]));
    }
    Part::Table(table)
}

fn doubts(estimates: &[Estimate], all: &Owners) -> Option<Part> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for own in estimates
        .iter()
        .filter(|own| own.verdict != Verdict::Identifiable)
    {
        let (owner, _) = split(&own.name);
        let mut kind = spoken(&own.param_type.to_string());
        if let Some((others, other)) = own.confounded_with.first().map(|other| split(other)) {
            kind += &match others == owner {
                true => format!(", confounded with {other}"),
                false => ", confounded along the chain".to_owned(),
            };
        }
        let owners = groups
            .entry((own.verdict, &own.advice, kind, own.param_type.subject()))
            .or_default();
        owners.extend((owners.last() != Some(&owner)).then_some(owner));
    }
    let mut table = Table::new(["In doubt", "Parameter", "Of", "What would settle it"]);
    for ((verdict, advice, kind, subject), owners) in groups {
        let advice = advice.as_deref().unwrap_or_default();
        table.row([
            badge(verdict),
            kind.into(),
            all.spoken(subject, &owners).into(),
            advice.into(),
        ]);
    }
    (!table.is_empty()).then_some(Part::Table(table))
}

impl View<'_> {
    pub(super) fn parameters(&self) -> Vec<Part> {
        let all = &self.report.parameters;
        let mut by_type: BTreeMap<Option<ParameterType>, Vec<&Estimate>> = BTreeMap::new();
        for own in all {
            let tab = (all.len() > MOST_ROWS).then_some(own.param_type);
            by_type.entry(tab).or_default().push(own);
        }
        let tabs = by_type.iter().map(|(kind, estimates)| {
            let name = kind.map_or(String::new(), |kind| spoken(&kind.to_string()));
            (name, vec![table(estimates)])
        });
        let key = "The ring is the start, the dot the result, the band its plausible range and a tick a bound. That range allows for what was not fitted and for rival explanations; the 95% interval only for noise.";
        let parts = [Part::choice("Type", tabs), Part::Text(key.into())];
        parts
            .into_iter()
            .chain(doubts(all, &self.report.owners()))
            .chain(caveats(all))
            .collect()
    }

    pub(super) fn searches(&self) -> Option<Part> {
        let searches = &self.report.searches;
        let case = |search: &Search| {
            let name = match &search.joints[..] {
                [] => "the prop".to_owned(),
                [first, _, _, ..] => format!("{first} +{}", search.joints.len() - 1),
                few => name_list(few),
            };
            let correlation = &search.correlation;
            let labels: Vec<String> = correlation.parameters.iter().map(|it| label(it)).collect();
            let mut columns = vec![self.convergence(search)];
            if labels.len() > 1 {
                columns.push(vec![Part::Heatmap(labels, correlation.matrix.clone())]);
            }
            (name, vec![Part::Columns(columns)])
        };
        (!searches.is_empty()).then(|| Part::choice("Joints", searches.iter().map(case)))
    }

    fn convergence(&self, search: &Search) -> Vec<Part> {
        let (signal, early) = (self.comparison().primary, search.searching.len());
        let steps: Vec<f64> = (0..early + search.finishing.len())
            .map(|at| at as f64)
            .collect();
        let late = [&vec![f64::NAN; early][..], &search.finishing].concat();
        let axis = format!("{} RMSE ({})", title_of(signal), self.pooled_unit(signal));
        let errors = search.searching.iter().chain(&search.finishing).copied();
        let lowest = errors.clone().fold(f64::INFINITY, f64::min);
        let spans_a_decade = lowest > 0.0 && errors.fold(0.0, f64::max) > 10.0 * lowest;
        let plot = Plot::new("Convergence", "step", axis, &steps)
            .line("on short windows", Role::Series(4), &search.searching)
            .line("on all training data", Role::Series(2), &late)
            .logarithmic(false, spans_a_decade);
        let presolve = &search.presolve;
        let start = match &presolve.reason {
            _ if presolve.passed => format!(
                "passed, with rank {} of {}",
                presolve.rank, presolve.columns
            ),
            Some(reason) => format!("not used: {reason}"),
            None => "not used".to_owned(),
        };
        let ending = match search.converged {
            true => Cell::Badge(Tone::Good, "converged".into()),
            false => Cell::Badge(Tone::Warn, "not converged".into()),
        };
        let correlated = format!("{} s", rounded(search.correlation_time, 2));
        let facts = [
            ("Fitted together", name_list(&search.joints).into()),
            ("Search", ending),
            ("Presolve", start.into()),
            ("Residuals correlate over", correlated.into()),
        ];
        let facts = facts.map(|(name, value)| (name.to_owned(), value));
        let remark = "Step 0 is already the best start that was found, not the asset. The error can rise where a value is held back, or the windows grow.";
        vec![
            Part::Plots(vec![plot]),
            Part::Text(remark.into()),
            Part::Facts(facts.into()),
        ]
    }
}
