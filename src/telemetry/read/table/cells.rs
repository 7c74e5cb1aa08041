//! Splits a record into cells, and reads the numbers in them.
//!
//! This is not left to the `csv` crate, which knows neither runs of spaces as one separator,
//! nor brackets, nor a space before a quote.

use std::borrow::Cow;

use crate::telemetry::mapping::DecimalMark;

/// A space stands for any run of spaces and tabs.
pub const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// The text of a line that is a comment.
pub fn comment(line: &str) -> Option<&str> {
    let line = line.trim_start().trim_start_matches('"');
    let text = line
        .strip_prefix('#')
        .filter(|text| !text.starts_with("N/A"));
    text.or_else(|| line.strip_prefix("//"))
}

/// The cells, without their quotes and the space around them, up to a comment.
pub fn split(line: &str, separator: char) -> Vec<Cow<'_, str>> {
    let is_separator = |c: char| c == separator || separator == ' ' && c == '\t';
    let is_padding =
        |c: char| (c.is_whitespace() || c == '\u{feff}') && (c != separator || c == ' ');
    let (mut cells, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start_matches(is_padding);
        if rest.is_empty() && separator == ' ' {
            return cells;
        }
        let quoted = rest
            .strip_prefix('"')
            .or_else(|| rest.strip_prefix("=\""))
            .and_then(unquote);
        let enclosed = match (&quoted, rest.chars().next()) {
            (Some((_, after)), _) => rest.len() - after.len(),
            (None, Some('[')) => rest.find(']').unwrap_or(0),
            (None, Some('(')) => rest.find(')').unwrap_or(0),
            _ => 0,
        };
        let end = rest[enclosed..]
            .find(is_separator)
            .map_or(rest.len(), |at| enclosed + at);
        if separator == ' ' && rest.starts_with('#') && !rest.starts_with("#N/A") {
            return cells;
        }
        if let Some(at) = rest[enclosed..end].find(" # ") {
            cells.push(quoted.map_or(rest[..enclosed + at].trim().into(), |(cell, _)| cell));
            return cells;
        }
        cells.push(match quoted {
            Some((cell, _)) if rest[enclosed..end].trim().is_empty() => cell,
            _ => rest[..end].trim().into(),
        });
        match rest.get(end + 1..) {
            Some(after) => rest = after,
            None => return cells,
        }
    }
}

/// The cell that an opening quote began, and what follows its closing one.
fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut end = text.find('"')?;
    let mut has_quotes = false;
    while text[end + 1..].starts_with('"') {
        end += 2 + text[end + 2..].find('"')?;
        has_quotes = true;
    }
    let cell = text[..end].trim();
    Some((
        if has_quotes {
            cell.replace("\"\"", "\"").into()
        } else {
            cell.into()
        },
        &text[end + 1..],
    ))
}

pub fn is_missing(cell: &str) -> bool {
    let words = [
        "",
        "-",
        "na",
        "n/a",
        "null",
        "none",
        "nan",
        "-nan",
        "<na>",
        "nat",
        "-nan(ind)",
    ];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
        || cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A")
}

/// Whether `mark` could be what sets off the thousands in `text`, as in `12,345`.
fn groups_thousands(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+']).split(mark);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    text.contains(mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && is_digits(first)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// The decimal mark that this number can only have been written with.
pub fn evident_mark(cell: &str) -> Option<DecimalMark> {
    let at = cell.rfind(['.', ','])?;
    let mark = char::from(cell.as_bytes()[at]);
    let is_evident = !groups_thousands(cell, mark) && number(cell, None).is_some();
    is_evident.then_some(if mark == '.' {
        DecimalMark::Point
    } else {
        DecimalMark::Comma
    })
}

/// A number as Rust spells it. Without a `mark`, `1.234` is read with a point and `1,234` not at all.
pub fn plain_number(cell: &str, mark: Option<DecimalMark>) -> Option<String> {
    let cell = cell.strip_prefix('\'').unwrap_or(cell);
    let cell = cell
        .strip_prefix("np.float")
        .and_then(|c| c.get(3..)?.strip_suffix(')'))
        .unwrap_or(cell);
    let text: String = cell
        .chars()
        .map(|c| match c {
            '−' | '–' => '-',
            '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’' => ' ',
            other => other,
        })
        .collect();
    let is_grouping = |c: char| match (c, mark) {
        ('.', Some(DecimalMark::Comma)) | (',', Some(DecimalMark::Point)) => {
            groups_thousands(&text, c)
        }
        _ => text.matches(c).count() > 1,
    };
    let decimal = text
        .rfind(['.', ','])
        .filter(|&at| !is_grouping(char::from(text.as_bytes()[at])));
    if mark.is_none() && decimal.is_some() && groups_thousands(&text, ',') {
        return None;
    }
    let (whole, fraction) =
        decimal.map_or((&text[..], None), |at| (&text[..at], Some(&text[at + 1..])));
    let whole = match [',', '.', ' '].into_iter().find(|&c| whole.contains(c)) {
        Some(c) if groups_thousands(whole, c) => whole.replace(c, ""),
        Some(_) => return None,
        None => whole.to_owned(),
    };
    match fraction {
        Some("") if text.ends_with(',') => None,
        Some(fraction) => Some(format!("{whole}.{fraction}")),
        None => Some(whole),
    }
}

/// A cell's one number, or NaN if it stands for none.
pub fn number(cell: &str, mark: Option<DecimalMark>) -> Option<f64> {
    if mark != Some(DecimalMark::Comma)
        && let Ok(value) = fast_float2::parse(cell)
    {
        return Some(value);
    }
    if is_missing(cell) {
        return Some(f64::NAN);
    }
    fast_float2::parse(plain_number(cell, mark)?).ok()
}

/// Appends the numbers of a cell such as `[1, 2]`, `(1, 2)`, `array([1. 2.])` or `1 2`.
pub fn vector(cell: &str, out: &mut Vec<f64>) -> Option<()> {
    let inner = match cell.find(['[', '(', '{']) {
        Some(_) if is_indexed(cell) => return None,
        Some(_) if cell.contains('[') => cell.get(cell.rfind('[')? + 1..cell.find(']')?)?,
        Some(0) => cell[1..].strip_suffix([')', '}'])?,
        Some(_) => return None,
        None => cell,
    };
    // `[1 2] [3 4]` is not one vector.
    if cell.matches('[').count() != cell.matches(']').count() {
        return None;
    }
    let has_semicolons = inner.contains(';');
    let mark = (!has_semicolons).then_some(DecimalMark::Point);
    let is_separator = |c: char| c.is_whitespace() || c == if has_semicolons { ';' } else { ',' };
    for item in inner.split(is_separator).filter(|item| !item.is_empty()) {
        out.push(number(item, mark)?);
    }
    Some(())
}

/// Whether a cell is a title such as `q[0]` or `motor[3].q`, whose brackets hold no vector.
fn is_indexed(cell: &str) -> bool {
    let Some((name, rest)) = cell.split_once('[') else {
        return false;
    };
    let index = rest.split(']').next().unwrap_or_default();
    name.trim_end()
        .ends_with(|c: char| c.is_alphanumeric() || c == '_')
        && index.chars().all(|c| c.is_ascii_digit() || c == ';')
}

/// The names in a cell such as `['a', 'b']`, `[a b]` or, if it `is_list`, `a;b`.
pub fn names(cell: &str, is_list: bool) -> Vec<String> {
    let bracketed = [('[', ']'), ('(', ')'), ('{', '}')]
        .iter()
        .find_map(|&(open, close)| {
            let (before, rest) = cell.split_once(open)?;
            (before.is_empty() || before.ends_with('(') && open == '[')
                .then_some(rest.rsplit_once(close)?.0)
        });
    let text = bracketed.unwrap_or(cell);
    let names: Vec<&str> = match text.trim_start().chars().next() {
        _ if is_missing(text) => Vec::new(),
        Some(quote @ ('\'' | '"')) if text.matches(quote).count() > 1 => {
            text.split(quote).skip(1).step_by(2).collect()
        }
        _ if bracketed.is_none() && !is_list => vec![text],
        _ if text.contains([',', ';', '|']) => text.split([',', ';', '|']).collect(),
        _ => text.split_whitespace().collect(),
    };
    names.iter().map(|name| name.trim().to_owned()).collect()
}

/// How many numbers a cell holds; none if it is text or stands for a missing value.
pub fn width(cell: &str) -> usize {
    let mut values = Vec::new();
    if is_missing(cell) {
        0
    } else if number(cell, Some(DecimalMark::Point)).is_some() {
        1
    } else {
        vector(cell, &mut values).map_or(0, |()| values.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_by_the_files_decimal_mark() {
        let (point, comma) = (Some(DecimalMark::Point), Some(DecimalMark::Comma));
        for (cell, mark, value) in [
            ("1,234", comma, Some(1.234)),
            ("1,234", point, Some(1234.0)),
            ("1,234", None, None),
            ("1.234", comma, Some(1234.0)),
            ("1.234", None, Some(1.234)),
            ("0.234", comma, Some(0.234)),
            ("1.234,5", comma, Some(1234.5)),
            ("1 234,5", comma, Some(1234.5)),
            ("1,234,567.5", point, Some(1_234_567.5)),
            ("−1,5E-03", comma, Some(-0.0015)),
            ("1.2.3", point, None),
            ("12 rad", point, None),
            ("(0.5)", point, None),
        ] {
            assert_eq!(number(cell, mark), value, "{cell} with {mark:?}");
        }
    }

    #[test]
    fn quotes_and_brackets_keep_their_separators() {
        assert_eq!(
            split(r#"a, "b,""c""" ,[1, 2],,"#, ','),
            ["a", "b,\"c\"", "[1, 2]", "", ""]
        );
        assert_eq!(split("  1 \t 2  [3 4] # why", ' '), ["1", "2", "[3 4]"]);
        assert_eq!(split("1\t\t2 # why", '\t'), ["1", "", "2"]);
    }
}
