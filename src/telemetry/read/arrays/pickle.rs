//! Reads a Python pickle as plain data.
//!
//! A pickle is a program that imports names and calls them. Here an import gives only the name, and
//! a call only a record of its arguments, so nothing is ever run. `serde-pickle` cannot do this job:
//! it rejects the persistent ids by which PyTorch refers to a tensor's values.

use std::collections::HashMap;

use super::array::damaged;
use crate::diagnostic::Result;
use crate::telemetry::read::budget::{Budget, reserve};

/// An index into [`Pickle::objects`]. Objects may share others, and may contain themselves.
pub type Id = usize;

#[derive(Debug)]
pub enum Object {
    /// `None`, or an integer of more than 64 bits.
    Nothing,
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    /// Also a tuple or a set.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// A class or function, as `module.name`.
    Name(String),
    Call {
        callee: Id,
        arguments: Id,
        state: Option<Id>,
    },
    /// A reference to something outside the pickle.
    Persistent(Id),
}

pub struct Pickle {
    pub objects: Vec<Object>,
    pub root: Id,
}

pub fn parse(bytes: &[u8], budget: &Budget) -> Result<Pickle> {
    let mut machine = Machine {
        rest: bytes,
        objects: Vec::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: HashMap::new(),
    };
    loop {
        let at = bytes.len() - machine.rest.len();
        if let ([b'.', ..], [.., root]) = (machine.rest, &machine.stack[..]) {
            return Ok(Pickle {
                root: *root,
                objects: machine.objects,
            });
        }
        // An instruction adds one object at most, and an entry to the stack or the memo.
        budget.spend(size_of::<(Object, Id, Id)>() as u64)?;
        reserve(&mut machine.objects, 1)?;
        if machine.step().is_none() {
            return Err(damaged(format!(
                "the pickle is broken, or older than protocol 2, at its byte {at}"
            )));
        }
    }
}

struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object>,
    stack: Vec<Id>,
    /// Heights of the stack.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a> {
    /// Follows one instruction. The comments give their names in Python's `pickletools`.
    fn step(&mut self) -> Option<()> {
        let object = match self.take(1)?[0] {
            // PROTO, FRAME
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            // MARK, POP, POP_MARK
            b'(' => return Some(self.stack.len()).map(|height| self.marks.push(height)),
            b'0' => return self.stack.pop().map(drop),
            b'1' => return self.since_mark().map(drop),
            // BINPUT, LONG_BINPUT, MEMOIZE, BINGET, LONG_BINGET
            b'q' => return self.size(1).and_then(|key| self.remember(key)),
            b'r' => return self.size(4).and_then(|key| self.remember(key)),
            0x94 => return self.remember(self.memo.len()),
            b'h' => return self.size(1).and_then(|key| self.recall(key)),
            b'j' => return self.size(4).and_then(|key| self.recall(key)),
            // APPEND, SETITEM; APPENDS, SETITEMS, ADDITEMS
            b'a' => return self.top(1).and_then(|items| self.extend(items)),
            b's' => return self.top(2).and_then(|items| self.extend(items)),
            b'e' | b'u' | 0x90 => return self.since_mark().and_then(|items| self.extend(items)),
            // BUILD
            b'b' => {
                let given = self.stack.pop()?;
                if let Object::Call { state, .. } = &mut self.objects[*self.stack.last()?] {
                    *state = Some(given);
                }
                return Some(());
            }
            // NONE, NEWTRUE, NEWFALSE
            b'N' => Object::Nothing,
            0x88 => Object::Integer(1),
            0x89 => Object::Integer(0),
            // BININT1, BININT2, BININT, LONG1, LONG4, BINFLOAT
            b'K' => Object::Integer(self.size(1)? as i64),
            b'M' => Object::Integer(self.size(2)? as i64),
            b'J' => integer(self.take(4)?),
            0x8a => integer(self.counted(1)?),
            0x8b => integer(self.counted(4)?),
            b'G' => Object::Float(f64::from_be_bytes(self.take(8)?.try_into().ok()?)),
            // SHORT_BINUNICODE, SHORT_BINSTRING, BINUNICODE, BINSTRING, BINUNICODE8
            0x8c | b'U' => text(self.counted(1)?),
            b'X' | b'T' => text(self.counted(4)?),
            0x8d => text(self.counted(8)?),
            // SHORT_BINBYTES, BINBYTES, BINBYTES8, BYTEARRAY8
            b'C' => Object::Bytes(self.counted(1)?.to_vec()),
            b'B' => Object::Bytes(self.counted(4)?.to_vec()),
            0x8e | 0x96 => Object::Bytes(self.counted(8)?.to_vec()),
            // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET; TUPLE, LIST, FROZENSET; TUPLE1 to TUPLE3
            b']' | b')' | 0x8f => Object::List(Vec::new()),
            b't' | b'l' | 0x91 => Object::List(self.since_mark()?),
            code @ 0x85..=0x87 => Object::List(self.top(usize::from(code - 0x84))?),
            // EMPTY_DICT, DICT
            b'}' => Object::Dict(Vec::new()),
            b'd' => Object::Dict(self.since_mark()?),
            // GLOBAL, STACK_GLOBAL
            b'c' => name(self.line()?, self.line()?),
            0x93 => {
                let parts = self.top(2)?;
                match (&self.objects[parts[0]], &self.objects[parts[1]]) {
                    (Object::Text(module), Object::Text(own)) => name(module, own),
                    _ => return None,
                }
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 => self.call(2)?,
            0x92 => self.call(3)?,
            // BINPERSID
            b'Q' => Object::Persistent(self.stack.pop()?),
            _ => return None,
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(())
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn size(&mut self, bytes: usize) -> Option<usize> {
        let digits = self.take(bytes)?.iter();
        usize::try_from(digits.rfold(0, |size, &byte| size << 8 | u64::from(byte))).ok()
    }

    /// As many bytes as the next `bytes` say.
    fn counted(&mut self, bytes: usize) -> Option<&'a [u8]> {
        let count = self.size(bytes)?;
        self.take(count)
    }

    fn line(&mut self) -> Option<&'a str> {
        let line = self.take(memchr::memchr(b'\n', self.rest)? + 1)?;
        Some(std::str::from_utf8(line).ok()?.trim_end())
    }

    fn top(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn since_mark(&mut self) -> Option<Vec<Id>> {
        let height = self.marks.pop()?;
        self.top(self.stack.len().checked_sub(height)?)
    }

    fn remember(&mut self, key: usize) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn recall(&mut self, key: usize) -> Option<()> {
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }

    fn extend(&mut self, more: Vec<Id>) -> Option<()> {
        if let Object::List(items) | Object::Dict(items) = &mut self.objects[*self.stack.last()?] {
            items.extend(more);
        }
        Some(())
    }

    fn call(&mut self, operands: usize) -> Option<Object> {
        let operands = self.top(operands)?;
        let (callee, arguments) = (operands[0], operands[1]);
        // These are made empty, and filled as the built-in ones are.
        Some(match &self.objects[callee] {
            Object::Name(name) if name == "collections.deque" => Object::List(Vec::new()),
            Object::Name(name)
                if name == "collections.OrderedDict" || name == "collections.defaultdict" =>
            {
                Object::Dict(Vec::new())
            }
            _ => Object::Call {
                callee,
                arguments,
                state: None,
            },
        })
    }
}

/// Two's complement, with the lowest byte first.
fn integer(bytes: &[u8]) -> Object {
    if bytes.len() > 8 {
        return Object::Nothing;
    }
    let sign = -i64::from(bytes.last().is_some_and(|&byte| byte >= 0x80));
    Object::Integer(
        bytes
            .iter()
            .rfold(sign, |value, &byte| value << 8 | i64::from(byte)),
    )
}

fn text(bytes: &[u8]) -> Object {
    Object::Text(String::from_utf8_lossy(bytes).into_owned())
}

/// Cut short, since two long texts could be joined again and again.
fn name(module: &str, own: &str) -> Object {
    Object::Name(format!("{module:.48}.{own:.48}"))
}
