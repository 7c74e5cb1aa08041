//! The library's values as ours.

use openusd::sdf::{self, ListOp};
use serde_json::{Map, Value as Json, json};

use crate::usd::stage::Value;

fn numbers<T: Into<f64> + Copy>(items: &[T]) -> Value {
    Value::Numbers(items.iter().map(|&item| item.into()).collect())
}

/// `None` for a block, and for types that physics does not use.
pub fn convert(value: &sdf::Value) -> Option<Value> {
    use sdf::Value as V;
    Some(match value {
        V::Bool(x) => Value::Number(f64::from(*x)),
        V::Uchar(x) => Value::Number(f64::from(*x)),
        V::Int(x) => Value::Number(f64::from(*x)),
        V::Uint(x) => Value::Number(f64::from(*x)),
        V::Int64(x) => Value::Number(*x as f64),
        V::Uint64(x) => Value::Number(*x as f64),
        V::Half(x) => Value::Number(f64::from(*x)),
        V::Float(x) => Value::Number(f64::from(*x)),
        V::Double(x) => Value::Number(*x),
        V::IntVec(items) => numbers(items),
        V::UintVec(items) => numbers(items),
        V::HalfVec(items) => numbers(items),
        V::FloatVec(items) => numbers(items),
        V::DoubleVec(items) => numbers(items),
        V::Int64Vec(items) => Value::Numbers(items.iter().map(|&x| x as f64).collect()),
        V::Vec2f(v) => numbers(&[v.x, v.y]),
        V::Vec2d(v) => numbers(&[v.x, v.y]),
        V::Vec3h(v) => numbers(&[v.x, v.y, v.z]),
        V::Vec3f(v) => numbers(&[v.x, v.y, v.z]),
        V::Vec3d(v) => numbers(&[v.x, v.y, v.z]),
        V::Vec3i(v) => numbers(&[v.x, v.y, v.z]),
        V::Quath(q) => numbers(&[q.w, q.x, q.y, q.z]),
        V::Quatf(q) => numbers(&[q.w, q.x, q.y, q.z]),
        V::Quatd(q) => numbers(&[q.w, q.x, q.y, q.z]),
        V::Matrix4d(matrix) => numbers(&matrix.0),
        V::Vec3fVec(points) => {
            Value::Numbers((points.iter().flat_map(|p| [p.x, p.y, p.z].map(f64::from))).collect())
        }
        V::Vec3dVec(points) => {
            Value::Numbers(points.iter().flat_map(|p| [p.x, p.y, p.z]).collect())
        }
        V::String(text) => Value::Text(text.clone()),
        V::Token(text) => Value::Text(text.to_string()),
        V::AssetPath(path) => Value::Text(path.as_str().to_owned()),
        V::StringVec(texts) => Value::Texts(texts.clone()),
        V::TokenVec(texts) => Value::Texts(texts.iter().map(ToString::to_string).collect()),
        _ => return None,
    })
}

/// Applies one layer's list operation to what weaker layers made. Deletions come first, which
/// the library gets wrong. `item` leaves out what has no meaning on this stage.
pub fn apply<T: Default + Clone + PartialEq, U: PartialEq>(
    list: &mut Vec<U>,
    operation: &ListOp<T>,
    item: impl Fn(&T) -> Option<U>,
) {
    let items = |items: &[T]| -> Vec<U> { items.iter().filter_map(&item).collect() };
    if operation.explicit {
        *list = items(&operation.explicit_items);
        return;
    }
    let deleted = items(&operation.deleted_items);
    list.retain(|old| !deleted.contains(old));
    for new in items(&operation.added_items) {
        if !list.contains(&new) {
            list.push(new);
        }
    }
    let prepended = items(&operation.prepended_items);
    list.retain(|old| !prepended.contains(old));
    list.splice(..0, prepended);
    let appended = items(&operation.appended_items);
    list.retain(|old| !appended.contains(old));
    list.extend(appended);
}

/// The library hands over a text layer's strings with their escapes still in them.
fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    let code = |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    while !rest.is_empty() {
        let (byte, length) = match rest {
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'x', high, low, ..] => code(&[*high, *low], 16).map_or((b'x', 2), |b| (b, 4)),
            [b'\\', other, ..] => (*other, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A dictionary of metadata, with keys sorted. One whose keys are `[0]`, `[1]`, … is an array.
pub fn to_json(value: &sdf::Value, escaped: bool) -> Json {
    use sdf::Value as V;
    let text = |text: &str| {
        if escaped {
            unescape(text)
        } else {
            text.to_owned()
        }
    };
    match value {
        V::Dictionary(entries) => {
            let array: Option<Vec<Json>> = (0..entries.len())
                .map(|index| Some(to_json(entries.get(&format!("[{index}]"))?, escaped)))
                .collect();
            if let Some(items) = array.filter(|items| !items.is_empty()) {
                return Json::Array(items);
            }
            let mut object: Map<String, Json> = (entries.iter())
                .map(|(key, entry)| (text(key), to_json(entry, escaped)))
                .collect();
            object.sort_keys();
            Json::Object(object)
        }
        V::Bool(x) => json!(x),
        V::Int(x) => json!(x),
        V::Int64(x) => json!(x),
        V::Uint64(x) => json!(x),
        V::Int64Vec(items) => json!(items),
        _ => match convert(value) {
            Some(Value::Number(x)) => json!(x),
            Some(Value::Numbers(items)) => json!(items),
            Some(Value::Text(x)) => json!(text(&x)),
            Some(Value::Texts(items)) => items.iter().map(|x| text(x)).collect(),
            None => Json::Null,
        },
    }
}
