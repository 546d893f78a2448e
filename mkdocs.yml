# `make site` builds the manual into site/. It needs no network, to build or to read.
site_name: retrellis
site_description: Align speech with its text, and train an acoustic model on it.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # It would come from another site.
  navigation_depth: 2
extra_css: [site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight: {use_pygments: false}
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Start:
      - What retrellis is: index.md
      - Install: install.md
      - Tutorial: tutorial.md
  - How to:
      - An interview to a vowel table: guide_interview.md
      - A chapter to TTS clips: guide_clips.md
      - Phone durations for TTS: for_tts.md
      - Word-timed subtitles: guide_subtitles.md
      - Come from MFA: from_mfa.md
      - A language with no lexicon: guide_no_lexicon.md
      - Review and correct: review.md
      - Correct in Praat: corrections.md
      - Rerun after a change: reruns.md
      - Count variants: variants.md
      - Hard speech with an encoder: encoders.md
      - A pfile and ilab to better labels: guide_relabel.md
      - Run on a cluster: clusters.md
      - Recognise speech: recognition.md
      - Compare experiments: for_research.md
      - Decode with Kaldi: kaldi.md
  - Reference:
      - Commands: commands.md
      - Settings: settings.md
      - Corpora and audio: inputs.md
      - Transcripts: transcripts.md
      - Lexicons: lexicons.md
      - Languages: languages.md
      - Results: results.md
      - The report and scoring: report.md
      - Archives: archives.md
      - labcat: labcat.md
      - SPRAAK's settings: spraak.md
      - SPRAAK's files: spraak_files.md
      - Python: python.md
      - API reference: api.md
  - How it works:
      - Alignment and training: design.md
      - Models: models.md
      - The base model: base_model.md
      - LDA, triphones and fMLLR: transforms.md
      - Measurements: measurements.md
      - Architecture: architecture.md
  - Help:
      - Troubleshooting: troubleshooting.md
      - Glossary: glossary.md
      - Changelog: CHANGELOG.md
