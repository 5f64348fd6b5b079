//! Draws the delays of the smallest account against its calls a day, as SVG.

use super::Outcome;

const PANELS: [(&str, &str); 4] = [
    ("review", "New review"),
    ("reply", "New reply"),
    ("location", "Location"),
    ("listing", "Listing"),
];
const DELAYS: [(f64, &str); 4] = [
    (60.0, "1 min"),
    (600.0, "10 min"),
    (3_600.0, "1 h"),
    (86_400.0, "1 day"),
];
const MOST_CALLS: f64 = 5_000.0;
const COLOURS: [&str; 4] = ["#1d4ed8", "#b45309", "#0e9f8e", "#6b7280"];

const PANEL_WIDTH: f64 = 200.0;
const LEFT: f64 = 60.0;
const TOP: f64 = 60.0;
const BOTTOM: f64 = 260.0;

fn x(panel: usize, calls: f64) -> f64 {
    LEFT + PANEL_WIDTH * panel as f64 + (PANEL_WIDTH - 30.0) * calls / MOST_CALLS
}

/// The scale is logarithmic, from half a minute to two days.
fn y(seconds: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * (seconds / 30.0).ln() / (172_800.0_f64 / 30.0).ln()
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#)
}

fn dot(x: f64, y: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="5" fill="{colour}" fill-opacity="0.85"/>"#)
}

pub(super) fn draw(outcomes: &[Outcome]) -> String {
    let mut parts = Vec::new();
    for (seconds, name) in DELAYS {
        parts.push(label(LEFT - 8.0, y(seconds) + 4.0, "end", name));
    }
    for (panel, (kind, title)) in PANELS.into_iter().enumerate() {
        let (left, right) = (x(panel, 0.0), x(panel, MOST_CALLS));
        let middle = f64::midpoint(left, right);
        parts.push(label(
            middle,
            TOP - 10.0,
            "middle",
            &format!("{title}, p95"),
        ));
        parts.push(label(middle, BOTTOM + 34.0, "middle", "calls a day"));
        for (seconds, _) in DELAYS {
            let y = y(seconds);
            parts.push(format!(
                r##"<path d="M{left:.0} {y:.0}H{right:.0}" stroke="#d1d5db"/>"##
            ));
        }
        for calls in [0.0, 2_000.0, 4_000.0] {
            parts.push(label(
                x(panel, calls),
                BOTTOM + 16.0,
                "middle",
                &calls.to_string(),
            ));
        }
        for (outcome, colour) in outcomes.iter().zip(COLOURS) {
            if let Some(seconds) = outcome.delays.p95_seconds(kind) {
                parts.push(dot(x(panel, outcome.total()), y(seconds as f64), colour));
            }
        }
    }
    for (place, (outcome, colour)) in outcomes.iter().zip(COLOURS).enumerate() {
        parts.push(dot(x(place, 0.0), 18.0, colour));
        parts.push(label(x(place, 0.0) + 10.0, 22.0, "start", &outcome.name));
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 310" font-family="sans-serif" font-size="12" fill="#1f2937">
<rect width="860" height="310" fill="white"/>
{}
</svg>
"##,
        parts.join("\n")
    )
}
