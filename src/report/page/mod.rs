//! A page in one file that works offline, made of generic parts; and some of them as SVG.
//!
//! Text and tables are plain HTML. Plots and replays are data, which the page's script draws.
//! Every string that is passed in stays text.

mod bars;
mod parts;
mod plot;
mod replay;
mod rig;
mod series;
mod solid;
mod storyboard;
mod style;
mod svg;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

pub use bars::Bars;
pub use parts::{Figure, Part};
pub use plot::Plot;
pub use replay::{Replay, Track};
pub use rig::Rig;
pub use solid::Solid;
pub use storyboard::storyboard;
pub use style::{Role, Tone};
pub use svg::{bars_svg, svg};
pub use table::{Cell, Gauge, Table};

use super::web::{PAGE_CSS, PAGE_JS, THEME_CSS, UPLOT_CSS};
use parts::Writer;
use text::Text;

/// The browser runs no script but the page's own, and fetches nothing.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(Sha256::digest(PAGE_JS.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{hash}'; style-src 'unsafe-inline'; img-src data:"
    )
});

pub struct Page {
    title: String,
    verdict: Option<(Tone, String, Vec<String>)>,
    /// What follows the verdict, without a heading.
    overview: Vec<Part>,
    sections: Vec<(String, Vec<Part>)>,
}

impl Page {
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            verdict: None,
            overview: Vec::new(),
            sections: Vec::new(),
        }
    }

    pub fn verdict(
        mut self,
        tone: Tone,
        headline: impl Into<String>,
        details: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let details = details.into_iter().map(Into::into).collect();
        self.verdict = Some((tone, headline.into(), details));
        self
    }

    pub fn overview(mut self, parts: impl IntoIterator<Item = Part>) -> Self {
        self.overview.extend(parts);
        self
    }

    /// A section without parts is left out.
    pub fn section(
        mut self,
        title: impl Into<String>,
        parts: impl IntoIterator<Item = Part>,
    ) -> Self {
        let parts: Vec<Part> = parts.into_iter().collect();
        if !parts.is_empty() {
            self.sections.push((title.into(), parts));
        }
        self
    }

    pub fn html(&self) -> String {
        let parts = self.sections.iter().flat_map(|(_, parts)| parts);
        let mut out = Writer::for_parts(parts.chain(&self.overview));
        let (title, policy) = (Text(&self.title), &*POLICY);
        write!(
            out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n\
             <style>\n{UPLOT_CSS}\n{THEME_CSS}{PAGE_CSS}</style>\n\
             <body>\n<nav><a href=\"#\">usdtune</a>"
        );
        for (title, _) in &self.sections {
            write!(out, "<a href=\"#{}\">{}</a>", anchor(title), Text(title));
        }
        write!(
            out,
            "<button id=\"theme\">Light / dark</button></nav>\n<main>\n<header><h1>{title}</h1>\n"
        );
        if let Some((tone, headline, details)) = &self.verdict {
            let (tone, headline) = (tone.class(), Text(headline));
            write!(
                out,
                "<div class=\"banner {tone}\"><strong>{headline}</strong>"
            );
            for detail in details {
                write!(out, "<p>{}</p>", Text(detail));
            }
            writeln!(out, "</div>");
        }
        out.parts(&self.overview);
        writeln!(out, "</header>");
        for (title, parts) in &self.sections {
            let (anchor, title) = (anchor(title), Text(title));
            writeln!(out, "<section id=\"{anchor}\"><h2>{title}</h2>");
            out.parts(parts);
            writeln!(out, "</section>");
        }
        write!(
            out,
            "</main>\n<script type=\"module\">{}</script>\n</body>\n</html>\n",
            *PAGE_JS
        );
        out.finish()
    }
}

fn anchor(title: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    title.to_ascii_lowercase().chars().map(plain).collect()
}
