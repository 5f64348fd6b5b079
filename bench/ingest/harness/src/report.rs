//! The results as JSON, a Markdown table and a chart.

use serde_json::Value;

use crate::contender::Contender::{self, Mirror, Node, Python, StockRust};

#[derive(Clone, Copy)]
pub struct Figures {
    pub cold_ms: f64,
    pub warm_ms: f64,
    pub warm_p99_ms: f64,
    pub rss_mib: f64,
}

type Results = [(Contender, Figures)];
type Figure = fn(&Figures) -> f64;

const COLD: Figure = |figures| figures.cold_ms;
const WARM: Figure = |figures| figures.warm_ms;
const RSS: Figure = |figures| figures.rss_mib;

impl Figures {
    pub fn median(rounds: &[Self]) -> Self {
        let median = |figure: Figure| quantile(rounds.iter().map(figure).collect(), 0.5);
        Self {
            cold_ms: median(COLD),
            warm_ms: median(WARM),
            warm_p99_ms: median(|figures| figures.warm_p99_ms),
            rss_mib: median(RSS),
        }
    }
}

/// By nearest rank.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share).ceil() as usize - 1]
}

pub fn json(results: &Results) -> String {
    let mut json = Value::Null;
    for (name, figure) in [("cold_ms", COLD), ("warm_ms", WARM), ("rss_mib", RSS)] {
        for (contender, figures) in results {
            json[name][contender.key()] = ((figure(figures) * 1e3).round() / 1e3).into();
        }
    }
    format!("{json:#}\n")
}

pub fn markdown(results: &Results) -> String {
    let mut text = "| Handler | Start to first answer (ms) | Warm (ms) | Warm p99 (ms) \
        | Peak memory (MiB) |\n|---|--:|--:|--:|--:|\n"
        .to_owned();
    for (contender, figures) in results {
        text += &format!(
            "| {} | {:.1} | {:.3} | {:.3} | {:.1} |\n",
            contender.title(),
            figures.cold_ms,
            figures.warm_ms,
            figures.warm_p99_ms,
            figures.rss_mib
        );
    }

    let best = |figure: Figure, among: &[Contender]| {
        let rivals = results.iter().filter(|(rival, _)| among.contains(rival));
        rivals.fold(f64::INFINITY, |best, (_, rival)| best.min(figure(rival)))
    };
    let scripted = ("the better of Node and Python", &[Node, Python][..]);
    text += "\n| Figure | Against | Lead | Target | |\n|---|---|--:|--:|---|\n";
    for (name, figure, (against, rivals), target) in [
        ("Start", COLD, scripted, 18.0),
        ("Start", COLD, ("stock Rust", &[StockRust]), 2.0),
        ("Warm", WARM, scripted, 3.0),
        ("Memory", RSS, scripted, 4.0),
    ] {
        let lead = best(figure, rivals) / best(figure, &[Mirror]);
        let verdict = if lead >= target { "met" } else { "missed" };
        text += &format!("| {name} | {against} | {lead:.1}× | {target}× | {verdict} |\n");
    }
    text
}

/// Three panels of bars, each on a linear scale from zero.
pub fn svg(results: &Results) -> String {
    const LABELS: usize = 150;
    const PANEL: usize = 230;
    const LONGEST_BAR: f64 = 165.0;
    let top = |row: usize| 42 + row * 26;

    let (width, height) = (LABELS + 3 * PANEL, top(results.len()) + 8);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>Ingest beside other handlers; shorter is better</title>\n\
         <rect width='{width}' height='{height}' fill='#fff'/>\n"
    );
    for (row, (contender, _)) in results.iter().enumerate() {
        let (y, title) = (top(row) + 14, contender.title());
        svg += &format!("<text x='10' y='{y}'>{title}</text>\n");
    }
    let panels = [
        ("Start to first answer (ms)", COLD, 1),
        ("Warm answer (ms)", WARM, 2),
        ("Peak memory (MiB)", RSS, 1),
    ];
    for (panel, (title, figure, decimals)) in panels.into_iter().enumerate() {
        let x = LABELS + panel * PANEL;
        let values = results.iter().map(|(_, figures)| figure(figures));
        let largest = values.fold(0.0, f64::max);
        svg += &format!("<text x='{x}' y='26' font-weight='bold'>{title}</text>\n");
        for (row, (contender, figures)) in results.iter().enumerate() {
            let (y, value) = (top(row), figure(figures));
            let length = value / largest * LONGEST_BAR;
            let colour = match contender {
                Mirror => "#0969da",
                _ => "#afb8c1",
            };
            svg += &format!(
                "<rect x='{x}' y='{y}' width='{length:.1}' height='18' fill='{colour}'/>\
                 <text x='{:.1}' y='{}'>{value:.decimals$}</text>\n",
                x as f64 + length + 6.0,
                y + 14
            );
        }
    }
    svg + "</svg>\n"
}
