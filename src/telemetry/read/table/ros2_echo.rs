//! Titles for what `ros2 topic echo --csv` prints of a `JointState`, since it prints none.

use super::header::Header;

/// The stamp, the frame and the names, and then three arrays, of which an empty one leaves one empty cell.
pub fn titles(header: &Header) -> Option<Vec<String>> {
    let count = header.widths.len();
    let is_text = |cell: &usize| !header.has_numbers(*cell) && !header.examples[*cell].is_empty();
    let joints = (3..count).take_while(is_text).count();
    let has_stamp = joints > 0 && header.patterns[..2].iter().all(|pattern| pattern.is_whole);
    if !has_stamp || header.has_numbers(2) {
        return None;
    }
    let indexed = |field: &'static str| (0..joints).map(move |index| format!("{field}[{index}]"));
    let mut titles = ["sec", "nanosec", "header.frame_id"]
        .map(str::to_owned)
        .to_vec();
    titles.extend(indexed("name"));
    for field in ["position", "velocity", "effort"] {
        match count.checked_sub(titles.len())? {
            0 if field != "position" => break,
            left if field == "velocity" && joints > 1 && left == joints + 1 => {
                titles.push(String::new())
            }
            _ => titles.extend(indexed(field)),
        }
    }
    (titles.len() == count).then_some(titles)
}
