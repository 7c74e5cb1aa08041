//! Differences as text, as JSON, and as Markdown for a pull request.

use serde::{Serialize, Serializer};

use super::{Difference, Side, Status, Tolerance, differences};
use crate::diagnostic::rounded;
use crate::model::{Articulation, Engine};
use crate::writeback::quantities::Value;

/// One of the two things compared.
#[derive(Clone, Debug, Serialize)]
pub struct Subject {
    pub stage: String,
    /// Whose reading of the stage this is.
    pub engine: Engine,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub schema_version: u32,
    pub old: Subject,
    pub new: Subject,
    pub tolerance: Tolerance,
    pub differences: Vec<Difference>,
}

/// JSON has no infinity, and `null` would read as "absent".
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            finite if finite.is_finite() => serializer.serialize_f64(finite),
            other => serializer.collect_str(&other),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => Number(*number).serialize(serializer),
            Self::Vector(all) | Self::List(all) => {
                serializer.collect_seq(all.iter().map(|&number| Number(number)))
            }
            Self::Text(text) | Self::Reference(_, text) => serializer.serialize_str(text),
        }
    }
}

fn shown(side: &Side, digits: usize) -> String {
    match &side.value {
        None => String::new(),
        Some(Value::Number(number)) => rounded(*number, digits),
        Some(Value::List(all)) if all.is_empty() => "none".to_owned(),
        Some(Value::Reference(_, name)) if name.is_empty() => "the world".to_owned(),
        Some(Value::Text(text) | Value::Reference(_, text)) => text.clone(),
        Some(value @ (Value::Vector(all) | Value::List(all))) => {
            // What a rotation leaves of a zero is not worth reading.
            let is_vector = matches!(value, Value::Vector(_));
            let noise = if is_vector {
                1e-7 * super::norm(all)
            } else {
                0.0
            };
            let number = |&x: &f64| rounded(if x.abs() < noise { 0.0 } else { x }, digits);
            format!(
                "({})",
                all.iter().map(number).collect::<Vec<_>>().join(", ")
            )
        }
    }
}

const HEADINGS: [&str; 7] = ["what", "quantity", "old", "new", "unit", "change", "layer"];

fn cells(difference: &Difference) -> [String; 7] {
    let Difference { old, new, .. } = difference;
    // As many digits as it takes to tell the two apart.
    let digits = (4..17).find(|&digits| shown(old, digits) != shown(new, digits));
    let digits = digits.unwrap_or(4);
    let change = match (difference.status, difference.percent) {
        (Status::Added, _) => "added".to_owned(),
        (Status::Removed, _) => "removed".to_owned(),
        (_, Some(share)) if share > 0.0 => format!("+{}%", rounded(share, 3)),
        (_, Some(share)) => format!("{}%", rounded(share, 3)),
        (_, None) => String::new(),
    };
    let layer = match (&old.layer, &new.layer) {
        (old, new) if old == new || difference.status != Status::Changed => {
            new.clone().or(old.clone()).unwrap_or_default()
        }
        (old, new) => {
            let [old, new] = [old, new].map(|layer| layer.as_deref().unwrap_or("(default)"));
            format!("{old} → {new}")
        }
    };
    [
        format!("{} {}", difference.kind, difference.name)
            .trim_end()
            .to_owned(),
        difference.quantity.clone(),
        shown(old, digits),
        shown(new, digits),
        difference.unit.to_owned(),
        change,
        layer,
    ]
}

/// The rows of a table without its layers, headings first; none without differences.
pub fn rows_between(old: &Articulation, new: &Articulation) -> Vec<Vec<String>> {
    let found = differences(old, new, Tolerance::DEFAULT);
    let headings = found.first().map(|_| HEADINGS.map(str::to_owned));
    let rows = headings.into_iter().chain(found.iter().map(cells));
    rows.map(|[row @ .., _layer]| row.into()).collect()
}

/// Keeps a name from being read as markup, and from ending its table cell.
pub fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' | '\r' => " ".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '@' => {
            format!("\\{character}")
        }
        _ => character.to_string(),
    };
    // An underscore inside a word is no markup, and most names have one.
    let words = text.split_inclusive('_').collect::<Vec<_>>();
    let mut output = String::new();
    for (index, word) in words.iter().enumerate() {
        let goes_on = words
            .get(index + 1)
            .is_some_and(|next| next.starts_with(char::is_alphanumeric));
        let stem = word
            .strip_suffix('_')
            .filter(|stem| goes_on && stem.ends_with(char::is_alphanumeric));
        output.extend(stem.unwrap_or(word).chars().map(escape));
        output.extend(stem.map(|_| '_'));
    }
    output
}

impl Diff {
    pub const VERSION: u32 = 1;

    pub fn count(&self) -> String {
        match self.differences.len() {
            0 => "No physical differences".to_owned(),
            1 => "1 physical difference".to_owned(),
            many => format!("{many} physical differences"),
        }
    }

    fn headline(&self) -> String {
        let count = self.count();
        let Self { old, new, .. } = self;
        let engines = match old.engine == new.engine {
            true => format!("engine {}", new.engine),
            false => format!("engines {} and {}", old.engine, new.engine),
        };
        format!("{count} from {} to {} ({engines})", old.stage, new.stage)
    }

    /// The headline, and the table's rows with their headings first; none without differences.
    pub fn table(&self) -> (String, Vec<Vec<String>>) {
        let headings = self
            .differences
            .first()
            .map(|_| HEADINGS.map(str::to_owned));
        let row = |difference: &Difference| {
            let mut row = cells(difference);
            if !difference.engines.contains(&self.new.engine) {
                let engines: Vec<String> =
                    difference.engines.iter().map(Engine::to_string).collect();
                row[0] += &format!(" (under {})", engines.join(", "));
            }
            row
        };
        let rows = headings.into_iter().chain(self.differences.iter().map(row));
        (self.headline(), rows.map(Vec::from).collect())
    }

    pub fn markdown(&self) -> String {
        let (headline, rows) = self.table();
        format!("**{}**\n{}", escaped(&headline), markdown_table(&rows))
    }
}

/// After an empty line; nothing without rows. The first row has the headings.
pub fn markdown_table(rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().map(|cell| escaped(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let Some((headings, rows)) = rows.split_first() else {
        return String::new();
    };
    let rule = |heading: &String| match heading.as_str() {
        "old" | "new" | "change" => "--:|",
        _ => "---|",
    };
    let rule: String = headings.iter().map(rule).collect();
    format!(
        "\n{}|{rule}\n{}",
        line(headings),
        rows.iter().map(line).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::escaped;

    #[test]
    fn names_stay_text_in_markdown() {
        assert_eq!(escaped("wrist_1 _a_ <b>|"), r"wrist_1 \_a\_ \<b\>\|");
    }
}
