use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::scan::{MAX_DEPTH, scan};
use super::*;

fn set(patch: &mut Patch, path: &str, declaration: &str, name: &str, value: &str) {
    patch.spec(path).properties.push(Property {
        name: name.to_owned(),
        declaration: declaration.to_owned(),
        value: value.to_owned(),
    });
}

fn setting(path: &str, declaration: &str, name: &str, value: &str) -> Patch {
    let mut patch = Patch::default();
    set(&mut patch, path, declaration, name, value);
    patch
}

fn applying(path: &str, schema: &str) -> Patch {
    let mut patch = Patch::default();
    patch.spec(path).schemas.push(schema.to_owned());
    patch
}

/// The body of a layer after the patch, which a second splice must leave alone.
fn spliced(body: &str, patch: &Patch) -> String {
    let once = splice(format!("#usda 1.0\n{body}").as_bytes(), patch).unwrap();
    let twice = splice(&once, patch).unwrap();
    let once = String::from_utf8(once).unwrap();
    assert_eq!(String::from_utf8(twice).unwrap(), once);
    once["#usda 1.0\n".len()..].to_owned()
}

#[test]
fn lookalikes_in_comments_and_strings_are_not_touched() {
    let body = r#"def "a" (doc = """float x = 1
} "quoted" \""" """)
{
    # float x = 1
    // float x = 1 }
    /* def "a" {
    float x = 1 */
    string s = 'float x = 1 \' }'
    asset p = @http://host/a#b"@
    asset q = @@@a@{\@@@@@@
    def "b" { float x = 1; }
    float x = 7 (doc = "kept") # kept
}
"#;
    let patch = setting("/a", "float", "x", "2.5");
    assert_eq!(spliced(body, &patch), body.replace("= 7", "= 2.5"));
}

#[test]
fn only_the_elements_that_differ_are_replaced() {
    let body = "def \"a\" {\n  double[] p = [\n    0.0, # bias\n    -2e3, # kp\n    -1]\n}\n";
    let patch = setting("/a", "uniform double[]", "p", "[0, -2000, -5]");
    assert_eq!(spliced(body, &patch), body.replace("-1]", "-5]"));
}

#[test]
fn new_lines_take_the_files_line_ends_and_tabs_and_other_bytes_survive() {
    let before: &[u8] = b"\xef\xbb\xbf#usda 1.0\r\ndef \"a\" # caf\xe9\r\n{\r\n\tfloat a = 1 // one\r\n\tfloat z = 1\r\n}";
    let after: &[u8] = b"\xef\xbb\xbf#usda 1.0\r\ndef \"a\" (\r\n\tprepend apiSchemas = [\"S\"]\r\n) # caf\xe9\r\n{\r\n\tfloat a = 1 // one\r\n\tfloat m = 2\r\n\tfloat z = 1\r\n\r\n\tover \"b\"\r\n\t{\r\n\t\tfloat m = 3\r\n\t}\r\n}";
    let mut patch = applying("/a", "S");
    set(&mut patch, "/a", "float", "m", "2");
    set(&mut patch, "/a/b", "float", "m", "3");
    assert_eq!(splice(before, &patch).unwrap(), after);
}

#[test]
fn a_prim_on_one_line_is_opened_up() {
    let patch = setting("/a", "float", "y", "2");
    assert_eq!(
        spliced("def \"a\" {}", &patch),
        "def \"a\" {\n    float y = 2\n}"
    );
    assert_eq!(
        spliced("def \"a\" { float x = 1; }\n", &patch),
        "def \"a\" { float x = 1;\n    float y = 2\n }\n"
    );
}

#[test]
fn time_samples_stay_and_lend_their_type_to_the_default() {
    let samples = "    custom double x.timeSamples = {\n        0: 1,\n    }\n";
    assert_eq!(
        spliced(
            &format!("def \"a\" {{\n{samples}}}\n"),
            &setting("/a", "float", "x", "2")
        ),
        format!("def \"a\" {{\n{samples}    custom double x = 2\n}}\n")
    );
}

#[test]
fn a_declaration_gets_a_value_and_a_type_that_holds_it() {
    let patch = setting("/a", "float", "x", "2.5");
    for (before, after) in [
        ("float x (doc = \"d\")", "float x = 2.5 (doc = \"d\")"),
        ("custom int x = 1", "custom float x = 2.5"),
        ("int[]x=[1]", "float x=2.5"),
        ("double x = None", "double x = 2.5"),
        ("float x = 1; float x = 3", "float x = 1; float x = 2.5"),
    ] {
        let prim = |line| format!("def \"a\" {{\n{line}\n}}\n");
        assert_eq!(spliced(&prim(before), &patch), prim(after));
    }
}

#[test]
fn a_relationship_made_of_operations_gets_an_explicit_list_after_them() {
    let body = "def \"a\" {\n  prepend rel r = </b>\n}\n";
    assert_eq!(
        spliced(body, &setting("/a", "rel", "r", "</c>")),
        body.replace("</b>\n", "</b>\n  rel r = </c>\n")
    );
}

#[test]
fn a_schema_joins_the_list_that_counts() {
    for (before, after) in [
        (
            "prepend apiSchemas = ['A',]",
            "prepend apiSchemas = ['A', \"S\",]",
        ),
        ("append apiSchemas = ['S']", "append apiSchemas = ['S']"),
        ("apiSchemas = []", "apiSchemas = [\"S\"]"),
        ("apiSchemas = None", "apiSchemas = [\"S\"]"),
        (
            "apiSchemas = ['S']; prepend apiSchemas = ['A']",
            "apiSchemas = ['S']; prepend apiSchemas = ['A', \"S\"]",
        ),
        (
            "delete apiSchemas = ['S']",
            "delete apiSchemas = ['S']\n  prepend apiSchemas = [\"S\"]",
        ),
    ] {
        let prim = |line| format!("def \"a\" (\n  {line}\n) {{}}\n");
        assert_eq!(spliced(&prim(before), &applying("/a", "S")), prim(after));
    }
}

#[test]
fn a_schema_is_taken_off_and_a_prim_switched_off() {
    let mut patch = Patch::default();
    patch.spec("/a").removed_schemas.push("R".to_owned());
    patch.spec("/a").deactivate = true;
    for (before, after) in [
        (
            "apiSchemas = ['R', 'A']",
            "apiSchemas = ['A']\n  active = false",
        ),
        (
            "active = true; prepend apiSchemas = ['R']",
            "active = false; prepend apiSchemas = []\n  delete apiSchemas = [\"R\"]",
        ),
    ] {
        let prim = |line| format!("def \"a\" (\n  {line}\n) {{}}\n");
        assert_eq!(spliced(&prim(before), &patch), prim(after));
    }
}

#[test]
fn specs_inside_variants_are_told_apart() {
    let body = r#"def "a" {
    variantSet "v" = {
        "one" {
            over "b" { float x = 1; }
        }
        "two" (kind = "k") {
            over "b" { float x = 2; }
        }
    }
    over "b" { float x = 3; }
}
"#;
    let patch = setting("/a{v=two}b", "float", "x", "9");
    assert_eq!(spliced(body, &patch), body.replace("= 2", "= 9"));
    let text = format!("#usda 1.0\n{body}");
    let error = splice(text.as_bytes(), &setting("/a{v=six}b", "float", "x", "9"));
    assert_eq!(
        error.unwrap_err().to_string(),
        "2:1: the layer has no variant v=six here"
    );
}

#[test]
fn overrides_read_back_as_they_were_spliced() {
    let mut patch = applying("/a/b", "S");
    set(&mut patch, "/a/b", "uniform double[]", "p", "[1, 2]");
    set(&mut patch, "/a/c", "rel", "r", "</a/b>");
    patch.spec("/a/c").define = Some("MjcActuator".to_owned());
    let text = splice(b"#usda 1.0\n", &patch).unwrap();
    let expected = ["/a/b", "/a/c"].map(|path| (path.to_owned(), patch.spec(path).clone()));
    assert_eq!(overrides(&text).unwrap(), expected);
}

#[test]
fn layer_data_goes_beside_that_of_other_tools() {
    let with = |lines: &[&str]| Patch {
        layer_data: Some(("us".into(), lines.iter().map(|&l| l.into()).collect())),
        ..Patch::default()
    };
    let ours = "        dictionary us = {\n            int a = 1\n        }\n";
    let first = with(&["int a = 1"]);
    assert_eq!(
        spliced("", &first),
        format!("(\n    customLayerData = {{\n{ours}    }}\n)\n")
    );
    let layer = |more| format!("(\n    customLayerData = {{\n        int b = 2\n{more}    }}\n)\n");
    assert_eq!(spliced(&layer(""), &first), layer(ours));
    assert_eq!(
        spliced(&layer(ours), &with(&[])),
        layer("        dictionary us = {\n        }\n")
    );
}

#[test]
fn broken_text_is_refused_with_its_place() {
    let deep = "def \"a\" {\n".repeat(MAX_DEPTH + 1);
    for (body, expected) in [
        ("def \"a\" {\n", "2:1: the file ends before this prim does"),
        ("def \"a {\n}", "2:5: this string never ends"),
        ("/* a", "2:1: this comment never ends"),
        (
            "def \"a\" {\nint[] x = [1)\n}",
            "3:13: this closes another kind of bracket",
        ),
        (&deep, "258:10: prims nest over 256 deep"),
    ] {
        let error = scan(format!("#usda 1.0\n{body}").as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    /// The USD library is the judge of what the spliced text means.
    #[test]
    fn any_spelling_reads_back_with_the_new_values(
        breaks in prop::collection::vec(
            prop::sample::select(vec!["\n", "\r\n", "\n\n\t", " # } \"\n", "\n  "]), 12),
        has in any::<[bool; 4]>(),
        value in -1e6f32..1e6,
    ) {
        let optional = |index: usize, line| if has[index] { line } else { "" };
        let lines = [
            "#usda 1.0\n", "def Xform \"a\"", optional(0, "(prepend apiSchemas = [\"A\"])"), "{",
            optional(1, "float x = 1"), "string kept = \"float x = 1 }\"",
            optional(2, "def \"b\" {\n}"), optional(3, "float z = 3"), "}",
        ];
        let text: String = lines.iter().zip(&breaks).flat_map(|(a, b)| [*a, *b]).collect();
        let mut patch = applying("/a", "S");
        set(&mut patch, "/a", "float", "x", &value.to_string());
        set(&mut patch, "/a/b/c", "float", "y", "4");
        let file = tempfile::Builder::new().suffix(".usda").tempfile().unwrap();
        std::fs::write(&file, splice(text.as_bytes(), &patch).unwrap()).unwrap();

        let stage = openusd::usd::Stage::open(file.path().to_str().unwrap()).unwrap();
        let prim = |path| stage.prim(openusd::sdf::path(path).unwrap());
        prop_assert_eq!(prim("/a").attribute("x").get::<f32>().unwrap(), Some(value));
        prop_assert_eq!(prim("/a").attribute("z").get::<f32>().unwrap(), has[3].then_some(3.0));
        prop_assert_eq!(prim("/a/b/c").attribute("y").get::<f32>().unwrap(), Some(4.0));
        prop_assert!(prim("/a").has_api_schema("S").unwrap());
        prop_assert_eq!(prim("/a").has_api_schema("A").unwrap(), has[0]);
    }
}
