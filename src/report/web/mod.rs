//! The scripts and styles that pages are made of, embedded in the binary.

use std::sync::LazyLock;

/// Defines the global `uPlot`.
pub const UPLOT_JS: &str = concat!(
    "/*\n",
    include_str!("vendor/uplot/LICENSE"),
    "*/\n",
    include_str!("vendor/uplot/uPlot.iife.min.js")
);
pub const UPLOT_CSS: &str = include_str!("vendor/uplot/uPlot.min.css");
/// Colours, light and dark, and the look of plain elements.
pub const THEME_CSS: &str = include_str!("theme.css");
pub(super) const PAGE_CSS: &str = include_str!("page.css");

/// Each after those that it imports.
const MODULES: [&str; 7] = [
    include_str!("common.js"),
    include_str!("plots.js"),
    include_str!("heatmap.js"),
    include_str!("geometry.js"),
    include_str!("scene.js"),
    include_str!("replay.js"),
    include_str!("page.js"),
];

/// One script, since a page in one file cannot import. The modules share one scope in it, so
/// each import must be on one line, and top-level names must differ.
pub(super) static PAGE_JS: LazyLock<String> = LazyLock::new(|| {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let lines = lines.filter(|line| !line.starts_with("import "));
    let lines = lines.map(|line| line.strip_prefix("export ").unwrap_or(line));
    // A browser hashes a script after it has made the line ends alike.
    let lines: Vec<&str> = UPLOT_JS.lines().chain(lines).collect();
    lines.join("\n")
});
