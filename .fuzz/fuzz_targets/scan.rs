//! The scanner ends on any bytes without a panic, and an empty patch changes none of them.

#![no_main]

#[path = "../../src/usd/text/mod.rs"]
pub mod text;

libfuzzer_sys::fuzz_target!(|layer: &[u8]| {
    let untouched = text::splice(layer, &text::Patch::default());
    assert_eq!(untouched.is_ok(), text::overrides(layer).is_ok());
    assert_eq!(untouched.is_ok(), text::line_numbers(layer).is_ok());
    match untouched {
        Ok(untouched) => assert_eq!(untouched, layer),
        Err(error) => assert!(error.line <= 1 + layer.len() && error.column <= 1 + layer.len()),
    }
});
