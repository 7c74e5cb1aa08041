//! What the empty and the zero arrays of a command message mean.

use crate::diagnostic::{Code, Diagnostic, name_list};
use crate::telemetry::raw::{Column, ReadLog, Signal};

/// Takes the columns of one publisher. A message that commands a joint and leaves out its velocity
/// or effort asks for none, and zeros throughout beside another command only fill the array.
pub fn complete(columns: &mut Vec<Column>, topic: &str, log: &mut ReadLog) {
    let mut unclear = Vec::new();
    let mut index = 0;
    while index < columns.len() {
        let (before, rest) = columns.split_at_mut(index);
        let (column, after) = rest.split_first_mut().expect("the index is in range");
        index += 1;
        if !column.signal.is_command() {
            continue;
        }
        let others = before.iter().chain(&*after);
        let (commands, gains): (Vec<&Column>, Vec<&Column>) = others
            .filter(|other| other.subject == column.subject && other.signal.is_held())
            .partition(|other| other.signal.is_command());
        let has_value = |column: &Column| column.values.iter().any(|value| !value.is_nan());
        let is_used = |column: &Column| column.values.iter().any(|value| value.abs() > 0.0);
        let is_commanded = |row: usize| commands.iter().any(|other| !other.values[row].is_nan());
        let is_replaced = commands
            .iter()
            .any(|other| is_used(other) || other.signal == Signal::Command && has_value(other));
        let is_filler = match column.signal {
            Signal::Command => !has_value(column),
            _ => !is_used(column) && (gains.is_empty() || !has_value(column)),
        };
        if is_filler && is_replaced && !column.requested {
            index -= 1;
            columns.remove(index);
        } else if column.signal == Signal::Command {
            let mut rows = (0..column.values.len()).skip_while(|&row| column.values[row].is_nan());
            let lapses = rows.any(|row| column.values[row].is_nan() && is_commanded(row));
            if is_replaced && gains.is_empty() && (lapses || !is_used(column)) {
                unclear.push(column.subject.clone());
            }
        } else if has_value(column) {
            for (row, value) in column.values.iter_mut().enumerate() {
                if value.is_nan() && is_commanded(row) {
                    *value = 0.0;
                }
            }
        }
    }
    if !unclear.is_empty() {
        let message = format!(
            "{topic} commands velocities or efforts while its positions are zero throughout, or missing at times, and those are held as targets all the same: {}",
            name_list(unclear)
        );
        let remedy = "if no position was commanded, write `ignore_signals: command` in a mapping; if the mode changes, record each mode apart";
        log.add(Diagnostic::warning(Code::CommandKind, message).remedy(remedy));
    }
}
