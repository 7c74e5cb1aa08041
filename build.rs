//! Embeds `recipes/`, so that a new recipe is a new file and an installed binary needs no checkout.

#![allow(clippy::disallowed_methods)]

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=recipes");
    let mut recipes = Vec::new();
    for entry in fs::read_dir("recipes")? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        if let Some(name) = name.and_then(|name| name.strip_suffix(".yaml")) {
            recipes.push((name.to_owned(), fs::read_to_string(&path)?));
        }
    }
    recipes.sort();
    let table = PathBuf::from(env::var("OUT_DIR")?).join("recipes.rs");
    Ok(fs::write(table, format!("&{recipes:?}"))?)
}
