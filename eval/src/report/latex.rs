//! A report as LaTeX tables, to `\input` into a document that loads booktabs, graphicx and the T1 font encoding.

use super::Report;
use super::tables::Table;

impl Report {
    pub fn to_latex(&self) -> String {
        let notes = self.notes().into_iter().map(|note| format!("\\par\\noindent {}\n", escape(&note)));
        let tables = self.score_tables().into_iter().chain(self.analysis_tables());
        let packages = "% \\usepackage[T1]{fontenc} \\usepackage{booktabs,graphicx}\n".to_owned();
        [packages].into_iter().chain(notes).chain(tables.map(|it| table(&it))).collect()
    }
}

fn table(Table { title, note, header, rows, .. }: &Table) -> String {
    // The braces keep a `[` or a `*` from being read as part of the line break before it.
    let line = |cells: Vec<&str>| {
        format!("{{}}{} \\\\\n", Vec::from_iter(cells.into_iter().map(escape)).join(" & "))
    };
    let body: String = rows.iter().map(|row| line(row.iter().map(|cell| &*cell.text).collect())).collect();
    format!(
        "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}. {}}}\n\
         \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\\begin{{tabular}}{{l{}}}\n\
         \\toprule\n{}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}}}\n\\end{{table}}\n",
        escape(title),
        escape(note),
        "r".repeat(header.len() - 1),
        line(header.iter().map(String::as_str).collect()),
    )
}

fn escape(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        // These would join into dashes, quotes and guillemets.
        '-' | '<' | '>' | '`' | '\'' => format!("{letter}{{}}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}
