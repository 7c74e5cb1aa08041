//! A report as text, JSON, SARIF, JUnit or GitHub annotations.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::rules::RULES;
use super::{Finding, Report, Rule};
use crate::diagnostic::{Diagnostic, Severity};
use crate::hashes::sha256;

/// Annotations for GitHub Actions.
pub fn github(report: &Report) -> String {
    report.findings.iter().map(annotation).collect::<String>() + &summary(report)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn summary(report: &Report) -> String {
    let mut counts: Vec<String> = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter_map(|severity| {
            let count = report
                .findings
                .iter()
                .filter(|f| f.diagnostic.severity == severity)
                .count();
            (count > 0).then(|| counted(count, &severity.to_string()))
        })
        .collect();
    if counts.is_empty() {
        counts.push("no findings".to_owned());
    }
    if report.suppressed > 0 {
        counts.push(format!("{} suppressed", report.suppressed));
    }
    let mut engines: Vec<String> = report
        .stages
        .iter()
        .filter_map(|s| Some(s.engine?.to_string()))
        .collect();
    engines.sort();
    engines.dedup();
    let engines = if engines.is_empty() {
        String::new()
    } else {
        format!(" for {}", engines.join(", "))
    };
    format!(
        "Checked {}{engines}: {}.",
        counted(report.stages.len(), "stage"),
        counts.join(", ")
    )
}

pub fn text(report: &Report) -> String {
    let findings = report
        .findings
        .iter()
        .map(|finding| format!("{}\n\n", finding.diagnostic));
    findings.collect::<String>() + &summary(report)
}

impl Finding {
    fn file(&self) -> &Path {
        self.diagnostic.file.as_deref().unwrap_or(&self.stage)
    }

    /// Everything but the place, for formats that show the place themselves.
    fn sentence(&self) -> String {
        let Diagnostic {
            message,
            prim,
            remedy,
            ..
        } = &self.diagnostic;
        let prim = prim.as_ref().map(|prim| format!("{prim}: "));
        let remedy = remedy.as_ref().map(|remedy| format!("\nhelp: {remedy}"));
        format!(
            "{}{message}{}",
            prim.unwrap_or_default(),
            remedy.unwrap_or_default()
        )
    }
}

fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn annotation(finding: &Finding) -> String {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = data(&slashed(finding.file()))
        .replace(':', "%3A")
        .replace(',', "%2C");
    let Diagnostic {
        code,
        severity,
        line,
        ..
    } = &finding.diagnostic;
    let command = if *severity == Severity::Note {
        "notice".to_owned()
    } else {
        severity.to_string()
    };
    let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
    format!(
        "::{command} file={file}{line},title={code}::{}\n",
        data(&finding.sentence())
    )
}

fn uri(path: &Path) -> String {
    let escape = |byte: u8| match byte {
        b'/' | b'-' | b'_' | b'.' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = slashed(path).bytes().map(escape).collect();
    if path.is_absolute() {
        format!("file:///{}", escaped.trim_start_matches('/'))
    } else {
        escaped
    }
}

pub fn sarif(report: &Report) -> Value {
    let rule = |rule: &Rule| {
        json!({
            "id": rule.code,
            "shortDescription": { "text": rule.summary },
            "fullDescription": { "text": rule.why },
            "help": { "text": rule.fix },
            "defaultConfiguration": match rule.level.severity() {
                Some(level) => json!({ "level": level }),
                None => json!({ "enabled": false }),
            },
        })
    };
    // A stage that cannot be read has a code that is no rule.
    let codes: BTreeSet<_> = report
        .findings
        .iter()
        .map(|own| own.diagnostic.code)
        .collect();
    let others = codes
        .into_iter()
        .filter(|&code| RULES.iter().all(|rule| rule.code != code));
    let others =
        others.map(|code| json!({ "id": code, "shortDescription": { "text": code.words() } }));
    let result = |finding: &Finding| {
        let Diagnostic {
            code,
            severity,
            message,
            prim,
            line,
            ..
        } = &finding.diagnostic;
        let mut location = json!({
            "physicalLocation": {
                "artifactLocation": { "uri": uri(finding.file()) },
                "region": { "startLine": line.unwrap_or(1) },
            },
        });
        if let Some(prim) = prim {
            location["logicalLocations"] = json!([{ "fullyQualifiedName": prim }]);
        }
        let identity = sha256(format!("{code} {prim:?} {message}").as_bytes());
        json!({
            "ruleId": code,
            "level": severity,
            "message": { "text": finding.sentence() },
            "locations": [location],
            "partialFingerprints": {
                "usdtuneFinding/v1": identity,
                // The only one that GitHub reads.
                "primaryLocationLineHash": format!("{}:1", &identity[..16]),
            },
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": {
                    "name": "usdtune",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": RULES.iter().map(rule).chain(others).collect::<Value>(),
                },
            },
            "results": report.findings.iter().map(result).collect::<Value>(),
        }],
    })
}

/// Each finding is a test, which fails if the finding makes the command fail.
pub fn junit(report: &Report) -> quick_junit::Report {
    let mut xml = quick_junit::Report::new("usdtune lint");
    for stage in &report.stages {
        let name = slashed(&stage.path);
        let (mut suite, mut seen) = (TestSuite::new(name.as_str()), HashMap::new());
        for Finding { diagnostic, .. } in report.findings.iter().filter(|f| f.stage == stage.path) {
            let mut status = TestCaseStatus::success();
            if report.fails(diagnostic) {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status
                    .set_type(diagnostic.code.as_str())
                    .set_message(diagnostic.message.as_str());
            }
            let title = format!(
                "{} {}",
                diagnostic.code,
                diagnostic.prim.as_deref().unwrap_or("")
            );
            // GitLab merges cases of one name.
            let title = match *seen
                .entry(title.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1)
            {
                1 => title.trim_end().to_owned(),
                count => format!("{} ({count})", title.trim_end()),
            };
            let mut case = TestCase::new(title, status);
            case.set_classname(name.as_str())
                .set_system_out(diagnostic.to_string());
            suite.add_test_case(case);
        }
        if suite.test_cases.is_empty() {
            let mut case = TestCase::new("all rules", TestCaseStatus::success());
            case.set_classname(name.as_str());
            suite.add_test_case(case);
        }
        xml.add_test_suite(suite);
    }
    xml
}
