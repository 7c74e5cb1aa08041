use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::journal::STATE_FOLDER;
use super::*;
use crate::diagnostic::Code;
use crate::paths::real;

type Files = BTreeMap<String, String>;

/// Two assets and a layer that they share, and a transaction that replaces, adds and removes.
struct Library(TempDir);

const CHANGES: [(&str, Option<&str>, Option<&str>); 6] = [
    ("a/arm.usda", Some("old arm"), Some("new arm")),
    ("a/added.usdc", None, Some("added")),
    ("b/leg.usda", Some("old leg"), Some("new leg")),
    ("b/removed.usda", Some("removed"), None),
    ("b/hand.usdz", Some("old package"), Some("new package")),
    ("common/motor.usda", Some("old motor"), Some("new motor")),
];

fn side(after: bool) -> Files {
    let files = CHANGES.iter().filter_map(|&(path, old, new)| {
        Some((path.to_owned(), if after { new } else { old }?.to_owned()))
    });
    files.collect()
}

impl Library {
    fn new() -> Self {
        let library = Self(tempfile::tempdir().unwrap());
        for (path, text) in side(false) {
            fs::create_dir_all(folder_of(&library.path(&path))).unwrap();
            fs::write(library.path(&path), text).unwrap();
        }
        library
    }

    fn path(&self, name: &str) -> PathBuf {
        real(self.0.path()).join(name)
    }

    fn lock(&self) -> Lock {
        Lock::acquire(&[&self.path("a/arm.usda"), &self.path("b/leg.usda")]).unwrap()
    }

    fn changes(&self) -> Vec<Change> {
        let change = |&(path, before, after): &(&str, Option<&str>, Option<&str>)| Change {
            path: self.path(path),
            before: before.map(Into::into),
            after: after.map(Into::into),
            like: None,
        };
        CHANGES.iter().map(change).collect()
    }

    /// Everything outside the state folders, stray drafts included.
    fn files(&self) -> Files {
        let entries = WalkDir::new(self.0.path()).into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != STATE_FOLDER);
        let files = entries.map(|entry| entry.unwrap().into_path());
        let read = |path: PathBuf| {
            let text = fs::read_to_string(&path).ok()?;
            Some((relative(&path, self.0.path()), text))
        };
        files.filter_map(read).collect()
    }

    /// Leaves the transaction as a kill would just before its commit.
    fn interrupt(&self) {
        let dead = Cell::new(false);
        let disk = Disk {
            before_step: &|| fail_if(dead.get()),
        };
        let die = || {
            dead.set(true);
            Ok(())
        };
        let outcome = self.lock().commit_on(&disk, &self.changes(), die);
        assert!(outcome.is_err());
        assert_eq!(self.files(), side(true));
    }
}

fn fail_if(fails: bool) -> io::Result<()> {
    if fails {
        return Err(io::ErrorKind::StorageFull.into());
    }
    Ok(())
}

/// Runs `work` with a fault at its first step, then its second, and so on until it meets none.
/// `fails(step, faulty)` says which steps fail. Returns the number of steps.
fn at_every_step(fails: fn(usize, usize) -> bool, work: impl Fn(&Disk)) -> usize {
    let meets_no_fault = |&faulty: &usize| {
        let steps = Cell::new(0);
        work(&Disk {
            before_step: &|| fail_if(fails(steps.replace(steps.get() + 1), faulty)),
        });
        steps.get() <= faulty
    };
    (0..).find(meets_no_fault).unwrap()
}

#[test]
fn a_fault_at_any_step_leaves_all_old_or_all_new() {
    let steps = at_every_step(
        |step, faulty| step == faulty,
        |disk| {
            let library = Library::new();
            let outcome = library
                .lock()
                .commit_on(disk, &library.changes(), || Ok(()));
            assert_eq!(library.files(), side(outcome.is_ok()));
        },
    );
    assert!(steps > 60, "{steps}");
}

#[test]
fn death_at_any_step_is_undone_from_either_asset() {
    for stage in ["a/arm.usda", "b/leg.usda"] {
        at_every_step(
            |step, faulty| step >= faulty,
            |disk| {
                let library = Library::new();
                let outcome = library
                    .lock()
                    .commit_on(disk, &library.changes(), || Ok(()));
                recover(&library.path(stage)).unwrap();
                assert_eq!(library.files(), side(outcome.is_ok()));
            },
        );
    }
}

#[test]
fn death_at_any_step_of_the_recovery_is_recovered_from() {
    at_every_step(
        |step, faulty| step >= faulty,
        |disk| {
            let library = Library::new();
            library.interrupt();
            let stage = library.path("b/leg.usda");
            drop(Lock::acquire_on(disk, &[&stage]));
            recover(&stage).unwrap();
            assert_eq!(library.files(), side(false));
        },
    );
}

#[test]
fn death_at_any_step_of_locking_leaves_no_asset_claimed() {
    at_every_step(
        |step, faulty| step >= faulty,
        |disk| {
            let library = Library::new();
            let stages = ["a/arm.usda", "b/leg.usda"].map(|stage| library.path(stage));
            drop(Lock::acquire_on(disk, &[&stages[0], &stages[1]]));
            recover(&stages[1]).unwrap();
            assert!(!Pending(&library.path("b")).folder().exists());
        },
    );
}

#[test]
fn batches_that_overlap_take_turns() {
    let library = Library::new();
    let motor = library.path("common/motor.usda");
    let append = |others: &[&str]| {
        let stages: Vec<PathBuf> = others.iter().map(|stage| library.path(stage)).collect();
        let stages: Vec<&Path> = stages
            .iter()
            .chain([&motor])
            .map(PathBuf::as_path)
            .collect();
        let lock = Lock::acquire(&stages).unwrap();
        let before = fs::read(&motor).unwrap();
        let change = Change {
            path: motor.clone(),
            after: Some([before.as_slice(), b"+"].concat()),
            before: Some(before),
            like: None,
        };
        lock.commit(&[change], || Ok(())).unwrap();
    };
    let (arm, leg) = ("a/arm.usda", "b/leg.usda");
    std::thread::scope(|scope| {
        for others in [vec![], vec![arm], vec![leg], vec![arm, leg]] {
            scope.spawn(move || (0..15).for_each(|_| append(&others)));
        }
    });
    let expected = format!("old motor{}", "+".repeat(60));
    assert_eq!(fs::read_to_string(&motor).unwrap(), expected);
}

#[test]
fn a_failed_check_sees_the_new_files_and_restores_the_old() {
    let library = Library::new();
    let outcome = library.lock().commit(&library.changes(), || {
        assert_eq!(library.files(), side(true));
        Diagnostic::error(Code::Mismatch, "no").fail()
    });
    assert_eq!(outcome.unwrap_err().diagnostic().code, Code::Mismatch);
    assert_eq!(library.files(), side(false));
    assert!(!Pending(&library.path("a")).folder().exists());
}

#[test]
fn recovery_does_not_discard_an_edit_made_after_the_kill() {
    let library = Library::new();
    library.interrupt();
    fs::write(library.path("b/leg.usda"), "mine").unwrap();
    let edited = library.files();
    let error = recover(&library.path("a/arm.usda")).unwrap_err();
    assert!(error.to_string().contains("edited since"), "{error}");
    assert_eq!(library.files(), edited);
}

#[test]
fn a_journal_of_another_version_or_for_other_files_is_not_followed() {
    for (from, to, expected) in [
        ("\"version\": 1", "\"version\": 2", "has version 2"),
        ("removed.usda", "profile", "no layer"),
        ("entries", "", "damaged"),
    ] {
        let library = Library::new();
        library.interrupt();
        let journal = Pending(&library.path("a")).journal();
        let text = fs::read_to_string(&journal).unwrap();
        fs::write(&journal, text.replace(from, to)).unwrap();
        let error = recover(&library.path("a/arm.usda")).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(library.files(), side(true));
    }
}

#[test]
fn transactions_on_one_layer_take_turns() {
    let library = Library::new();
    let motor = library.path("common/motor.usda");
    let append = |stage: &str| {
        let lock = Lock::acquire(&[&library.path(stage)]).unwrap();
        let before = fs::read(&motor).unwrap();
        let after = [before.as_slice(), b"+"].concat();
        let change = Change {
            path: motor.clone(),
            before: Some(before),
            after: Some(after.clone()),
            like: None,
        };
        let check = || {
            assert_eq!(fs::read(&motor).unwrap(), after);
            Ok(())
        };
        lock.commit(&[change], check).is_ok()
    };
    let commits: usize = std::thread::scope(|scope| {
        let writers = ["a/arm.usda", "a/arm.usda", "b/leg.usda"]
            .map(|stage| scope.spawn(move || (0..20).filter(|_| append(stage)).count()));
        writers.into_iter().map(|w| w.join().unwrap()).sum()
    });
    assert!(commits >= 20, "{commits}");
    let expected = format!("old motor{}", "+".repeat(commits));
    assert_eq!(fs::read_to_string(&motor).unwrap(), expected);
}

#[cfg(unix)]
#[test]
fn permissions_stay() {
    use std::os::unix::fs::PermissionsExt;
    let library = Library::new();
    let arm = library.path("a/arm.usda");
    fs::set_permissions(&arm, fs::Permissions::from_mode(0o640)).unwrap();
    let changes = library.changes();
    library.lock().commit(&changes, || Ok(())).unwrap();
    assert_eq!(
        fs::metadata(arm).unwrap().permissions().mode() & 0o777,
        0o640
    );
}
