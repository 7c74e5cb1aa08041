//! Takes the wanted fields out of CDR messages and steps over the rest, allocating nothing.

use re_ros_msg::message_spec::{ArraySize, BuiltInType, ComplexType, Type};

use super::definitions::Definitions;
use super::fields::{Fields, Slot};

const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 20_000;

enum Shape {
    Primitive(BuiltInType),
    Struct(Vec<Node>),
}

enum Count {
    One,
    Fixed(usize),
    /// Stated in the message.
    Sequence,
}

struct Node {
    shape: Shape,
    count: Count,
    slot: Option<usize>,
}

/// One message type, unfolded.
#[derive(Default)]
pub struct Decoder {
    nodes: Vec<Node>,
    slots: Vec<usize>,
    field_count: usize,
    /// Every path that leads to numbers.
    pub paths: Vec<String>,
}

impl Decoder {
    pub fn new(
        definitions: &Definitions,
        type_name: &str,
        fields: &Fields,
    ) -> Result<Self, String> {
        let mut decoder = Self::default();
        decoder.nodes = decoder.unfold(definitions, ("", type_name), "", fields)?;
        Ok(decoder)
    }

    fn unfold(
        &mut self,
        definitions: &Definitions,
        (package, name): (&str, &str),
        prefix: &str,
        wanted: &Fields,
    ) -> Result<Vec<Node>, String> {
        let (key, members) = definitions
            .find(package, name)
            .ok_or_else(|| format!("the bag has no definition of {name}"))?;
        self.field_count += members.len();
        if prefix.matches('.').count() > MAX_DEPTH
            || prefix.len() > 4096
            || self.field_count > MAX_FIELDS
        {
            return Err(format!(
                "{name} nests deeper than {MAX_DEPTH} levels or has more than {MAX_FIELDS} fields"
            ));
        }
        let package = key.split('/').next().unwrap_or_default();
        let mut nodes = Vec::new();
        for member in members {
            let path = format!("{prefix}{}", member.name);
            let (kind, count) = match &member.ty {
                // Every item must take a byte, or a message could ask for endless work.
                Type::Array {
                    size: ArraySize::Fixed(0),
                    ..
                } => return Err(format!("`{path}` is an array of no items")),
                Type::Array {
                    ty,
                    size: ArraySize::Fixed(count),
                } => (&**ty, Count::Fixed(*count)),
                Type::Array { ty, .. } => (&**ty, Count::Sequence),
                kind => (kind, Count::One),
            };
            let name = match kind {
                Type::BuiltIn(primitive) => {
                    let slot = wanted.find(&path);
                    self.slots.extend(slot);
                    self.paths.extend((size(primitive) > 0).then_some(path));
                    nodes.push(Node {
                        shape: Shape::Primitive(primitive.clone()),
                        count,
                        slot,
                    });
                    continue;
                }
                Type::Complex(ComplexType::Absolute { package, name }) => {
                    format!("{package}/{name}")
                }
                Type::Complex(ComplexType::Relative { name }) => name.clone(),
                Type::Array { .. } => return Err(format!("`{path}` is an array of arrays")),
            };
            let inner = self.unfold(definitions, (package, &name), &format!("{path}."), wanted)?;
            nodes.push(Node {
                shape: Shape::Struct(inner),
                count,
                slot: None,
            });
        }
        Ok(nodes)
    }

    /// Whether messages of this type can fill the slot.
    pub fn fills(&self, slot: usize) -> bool {
        self.slots.contains(&slot)
    }

    pub fn decode(&self, message: &[u8], fields: &mut Fields) -> Result<(), String> {
        let [0, order @ (0 | 1), _, _, body @ ..] = message else {
            return Err("it is not plain CDR".to_owned());
        };
        self.slots
            .iter()
            .for_each(|&slot| fields.slots[slot].clear());
        let mut cursor = Cursor {
            body,
            at: 0,
            is_little_endian: *order == 1,
        };
        cursor
            .members(&self.nodes, fields)
            .ok_or_else(|| "it is shorter than its type or a length in it says".to_owned())
    }
}

/// In bytes; zero for strings.
fn size(primitive: &BuiltInType) -> usize {
    use BuiltInType::*;
    match primitive {
        String(_) | WString(_) => 0,
        Bool | Byte | Char | Int8 | UInt8 => 1,
        Int16 | UInt16 => 2,
        Int32 | UInt32 | Float32 => 4,
        Int64 | UInt64 | Float64 => 8,
    }
}

struct Cursor<'a> {
    body: &'a [u8],
    at: usize,
    is_little_endian: bool,
}

impl<'a> Cursor<'a> {
    /// `count` items of `size` bytes, a power of two to which they are aligned.
    #[inline]
    fn take(&mut self, size: usize, count: usize) -> Option<&'a [u8]> {
        let start = if count == 0 {
            self.at
        } else {
            (self.at + size - 1) & !(size - 1)
        };
        self.at = start.checked_add(size.checked_mul(count)?)?;
        self.body.get(start..self.at)
    }

    #[inline]
    fn little<const N: usize>(&self, mut bytes: [u8; N]) -> [u8; N] {
        if !self.is_little_endian {
            bytes.reverse();
        }
        bytes
    }

    #[inline]
    fn length(&mut self) -> Option<usize> {
        let bytes = *self.take(4, 1)?.first_chunk()?;
        Some(u32::from_le_bytes(self.little(bytes)) as usize)
    }

    fn members(&mut self, nodes: &[Node], fields: &mut Fields) -> Option<()> {
        for node in nodes {
            let count = match node.count {
                Count::One => 1,
                Count::Fixed(count) => count,
                Count::Sequence => self.length()?,
            };
            match &node.shape {
                Shape::Struct(inner) => (0..count).try_for_each(|_| self.members(inner, fields))?,
                Shape::Primitive(kind @ (BuiltInType::String(_) | BuiltInType::WString(_))) => {
                    for _ in 0..count {
                        let length = self.length()?;
                        let text = self.take(
                            if matches!(kind, BuiltInType::String(_)) {
                                1
                            } else {
                                4
                            },
                            length,
                        )?;
                        if let Some(slot) = node.slot.map(|slot| &mut fields.slots[slot]) {
                            slot.text
                                .extend_from_slice(text.strip_suffix(&[0]).unwrap_or(text));
                            slot.text.push(0);
                        }
                    }
                }
                Shape::Primitive(kind) => {
                    let bytes = self.take(size(kind), count)?;
                    if let Some(slot) = node.slot {
                        self.numbers(kind, bytes, &mut fields.slots[slot]);
                    }
                }
            }
        }
        Some(())
    }

    fn numbers(&self, kind: &BuiltInType, bytes: &[u8], slot: &mut Slot) {
        macro_rules! read {
            ($number:ty) => {
                slot.numbers.extend(
                    bytes
                        .as_chunks()
                        .0
                        .iter()
                        .map(|item| <$number>::from_le_bytes(self.little(*item)) as f64),
                )
            };
        }
        match kind {
            BuiltInType::Float64 => read!(f64),
            BuiltInType::Float32 => read!(f32),
            BuiltInType::Int8 => read!(i8),
            BuiltInType::Int16 => read!(i16),
            BuiltInType::UInt16 => read!(u16),
            BuiltInType::Int32 => read!(i32),
            BuiltInType::UInt32 => read!(u32),
            BuiltInType::Int64 | BuiltInType::UInt64 => {
                read!(i64);
                slot.integer = bytes
                    .last_chunk()
                    .map(|item| i64::from_le_bytes(self.little(*item)));
            }
            _ => read!(u8),
        }
        slot.ends.push(slot.numbers.len());
    }
}
