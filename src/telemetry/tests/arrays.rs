//! Files of `numpy.savez` and `torch.save`, put together by hand. The second suite has real writers.

use std::io::{Cursor, Write as _};

use proptest::prelude::*;
use zip::write::SimpleFileOptions;

use super::*;

type Entry = (String, Vec<u8>);

fn archive(entries: &[Entry]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn npy(name: &str, dtype: &str, shape: &str, values: &[u8]) -> Entry {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    (
        format!("{name}.npy"),
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), values].concat(),
    )
}

fn floats(values: &[f64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn npz() -> Vec<Entry> {
    let stamps =
        [0, 10_000_001, 20_000_002].map(|ns: i64| (1_750_000_000_000_000_000 + ns).to_be_bytes());
    vec![
        npy("stamp", ">M8[ns]", "(3,)", &stamps.concat()),
        npy("joint_names", "|S5", "(2,)", b"wheelhip\0\0"),
        npy(
            "q",
            "<f8",
            "(3, 1, 2)",
            &floats(&[1.0, 0.1, 2.0, 0.2, 3.0, 0.3]),
        ),
        npy(
            "q_des",
            "<f8",
            "(2, 3)",
            &floats(&[1.5, 2.5, 3.5, 0.4, 0.5, 0.6]),
        ),
        npy("kp", "<f8", "(2,)", &floats(&[10.0, 20.0])),
        npy("kd", "<f8", "()", &floats(&[0.5])),
    ]
}

fn text(text: &str) -> Vec<u8> {
    [
        b"X",
        &(text.len() as u32).to_le_bytes()[..],
        text.as_bytes(),
    ]
    .concat()
}

fn tuple(sizes: &[i32]) -> Vec<u8> {
    let items = sizes
        .iter()
        .flat_map(|size| [&b"J"[..], &size.to_le_bytes()].concat());
    [b"(".to_vec(), items.collect(), b"t".to_vec()].concat()
}

/// A view of the one storage.
fn tensor(offset: u8, shape: &[i32], strides: &[i32]) -> Vec<u8> {
    let storage = [
        &b"("[..],
        &text("storage"),
        b"ctorch\nDoubleStorage\n",
        &text("0"),
        &text("cuda:0"),
        b"K\x09tQ",
    ]
    .concat();
    [
        &b"ctorch._utils\n_rebuild_tensor_v2\n("[..],
        &storage,
        &[b'K', offset],
        &tuple(shape),
        &tuple(strides),
        b"\x89}tR",
    ]
    .concat()
}

/// A dictionary of times and positions, with `more` keys and values.
fn torch(more: &[u8]) -> Vec<Entry> {
    let pickle = [
        &b"\x80\x02}("[..],
        &text("time"),
        &tensor(0, &[3], &[3]),
        &text("dof_pos"),
        &tensor(1, &[3, 2], &[3, 1]),
        more,
        b"u.",
    ];
    vec![
        ("log/data.pkl".to_owned(), pickle.concat()),
        (
            "log/data/0".to_owned(),
            floats(&[0.0, 0.1, 1.0, 0.01, 0.2, 2.0, 0.02, 0.3, 3.0]),
        ),
    ]
}

#[test]
fn arrays_lie_either_way_round_and_names_and_gains_hold_throughout() {
    let telemetry = Case::new(archive(&npz())).robot().load();
    assert_eq!(
        (&telemetry.findings[..], telemetry.provenance.format),
        (&[][..], SourceFormat::Npz)
    );
    let Recording { time, joints, .. } = &telemetry.recordings[0];
    assert_eq!(time, &[0.0, 0.010_000_001, 0.020_000_002]);
    assert_eq!(
        (joints[0].name.as_str(), &joints[0].position[..]),
        ("hip", &[0.1, 0.2, 0.3][..])
    );
    assert_eq!(joints[0].command, Some(vec![0.4, 0.5, 0.6]));
    assert_eq!(
        (&joints[0].kp, &joints[1].kd),
        (&Some(vec![20.0; 3]), &Some(vec![0.5; 3]))
    );
}

#[test]
fn a_base_is_not_taken_for_joints_and_a_stated_step_gives_the_times() {
    let entries = [
        npy("dt", "<f8", "()", &floats(&[0.02])),
        npy("base_pos", "<f8", "(4, 3)", &floats(&[9.0; 12])),
        npy("joint_pos", "<f8", "(4, 2)", &floats(&[1.0; 8])),
        npy("commands", "<f8", "(4, 3)", &floats(&[9.0; 12])),
        npy("joint_pos_target", "<f8", "(4, 2)", &floats(&[2.0; 8])),
        npy("camera", "|u1", "(4, 480, 640)", b""),
    ];
    let telemetry = Case::new(archive(&entries)).load();
    let Recording { time, joints, .. } = &telemetry.recordings[0];
    assert_eq!(
        (time[1], joints.len(), &joints[1].command),
        (0.02, 2, &Some(vec![2.0; 4]))
    );
    let said: String = telemetry
        .findings
        .iter()
        .map(|finding| finding.message.as_str())
        .collect();
    for words in [
        "`base_pos`, `commands`",
        "`camera` (4 × 480 × 640)",
        "50 Hz",
    ] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn commands_of_another_length_or_for_several_environments_are_refused() {
    for shape in ["(2, 2)", "(3, 4, 2)"] {
        let mut entries = npz();
        entries[3] = npy("q_des", "<f8", shape, &floats(&[0.0; 24]));
        assert!(
            Case::new(archive(&entries))
                .refusal(Code::Shape)
                .to_string()
                .contains("`q_des`")
        );
    }
}

#[test]
fn tensors_are_views_of_their_storage_and_other_objects_are_only_named() {
    let object = [&text("config")[..], b"cmy_lab.settings\nConfig\n)R"].concat();
    let telemetry = Case::new(archive(&torch(&object))).load();
    let Recording { time, joints, .. } = &telemetry.recordings[0];
    assert_eq!(
        (&time[..], &joints[1].position[..]),
        (&[0.0, 0.01, 0.02][..], &[1.0, 2.0, 3.0][..])
    );
    assert!(telemetry.findings[0].message.ends_with("`config`"));
}

#[test]
fn a_small_file_cannot_stand_for_a_huge_or_endless_one() {
    let doubling = [
        b"K\x01q\x00".to_vec(),
        [&b"0("[..], &b"h\x00".repeat(64), b"lq\x00"]
            .concat()
            .repeat(8),
    ]
    .concat();
    for (value, code) in [
        (tensor(0, &[i32::MAX, i32::MAX], &[0, 0]), Code::TooLarge),
        (tensor(200, &[3], &[1]), Code::Damaged),
        (doubling, Code::TooLarge),
        (b"]q\x00h\x00a".to_vec(), Code::TooLarge),
        (
            [b"K\x01".to_vec(), vec![0x85; 100_000]].concat(),
            Code::TooLarge,
        ),
    ] {
        Case::new(archive(&torch(&[text("more"), value].concat()))).refusal(code);
    }
    Case::new(archive(&[npy("q", "<f8", "(99999999999, 9)", b"")])).refusal(Code::TooLarge);
    Case::new(archive(&[("xl/workbook.xml".to_owned(), Vec::new())]))
        .refusal(Code::UnsupportedFormat);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_edit_of_an_entry_gives_a_sound_recording_or_a_remedy(
        is_torch: bool,
        edits in proptest::collection::vec((0..6_usize, 0..400_usize, prop_oneof![any::<u8>(), 0..4_u8, b'0'..b':']), 1..4),
    ) {
        let mut entries = if is_torch { torch(b"") } else { npz() };
        for (entry, at, byte) in edits {
            let bytes = &mut entries[if is_torch { 0 } else { entry }].1;
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        assert_sound(Case::new(archive(&entries)).try_load());
    }
}
