//! Whatever layer the splicer accepts comes out with the new opinions and all the old ones, and
//! a second splice changes nothing.

#![no_main]

#[path = "../../src/usd/text/mod.rs"]
pub mod text;

use text::{Patch, Property, overrides, splice};

const PRIMS: [&str; 3] = ["/a", "/a/b", "/c/d"];
const PROPERTIES: [[&str; 3]; 3] = [
    ["float", "x", "2.5"],
    ["uniform double[]", "p", "[0, -7]"],
    ["rel", "r", "</a/b>"],
];

fn patch() -> Patch {
    let mut patch = Patch::default();
    patch.layer_data = Some(("us".into(), vec!["int n = 1".into()]));
    for path in PRIMS.into_iter().chain(["/a{v=one}b"]) {
        let spec = patch.spec(path);
        spec.schemas.push("S".into());
        spec.properties = Vec::from(PROPERTIES.map(|[declaration, name, value]| Property {
            name: name.into(),
            declaration: declaration.into(),
            value: value.into(),
        }));
    }
    patch.spec("/a").removed_schemas.push("A".into());
    patch.spec("/a/b").deactivate = true;
    patch.spec("/c/d").define = Some("T".into());
    patch
}

libfuzzer_sys::fuzz_target!(|layer: &[u8]| {
    let patch = patch();
    let Ok(once) = splice(layer, &patch) else {
        return;
    };
    assert_eq!(splice(&once, &patch).expect("the result scans"), once);

    let after = overrides(&once).expect("the result scans");
    for path in PRIMS {
        let (_, spec) = after.iter().rfind(|(p, _)| p == path).expect("the prim");
        assert!(spec.schemas.iter().any(|schema| schema == "S"));
        let x = spec.properties.iter().rfind(|p| p.name == "x").expect("x");
        assert_eq!(x.value.parse(), Ok(2.5));
    }
    for (path, old) in overrides(layer).expect("it was spliced") {
        let same_prim = || after.iter().filter(|(p, _)| *p == path).map(|(_, new)| new);
        for schema in &old.schemas {
            assert!(schema == "A" || same_prim().any(|new| new.schemas.contains(schema)));
        }
        for property in &old.properties {
            let is_set = PROPERTIES.iter().any(|[_, name, _]| *name == property.name);
            assert!(is_set || same_prim().any(|new| new.properties.contains(property)));
        }
    }
});
