//! The only code that knows the USD library, attribute names, stage units or degrees.

mod onnx;
pub mod text;
