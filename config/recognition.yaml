# A recipe for low word error rates from an hour or so of speech. Add your corpus to it:
#
#   retrellis run config/recognition.yaml --corpus my_corpus --lexicon lexicon.txt \
#       --set test_list=test.list --set language_model=words.arpa
#
# With more speech, raise `gaussians`, `tied_states`, `max_frames` and the network's size.

preproc: {frame_shift: 0.01, window: 0.025, cepstra: 16, mel_bands: 30}
held_out: 0.08 # the language model's weight is tuned on these speakers
skip_states: false # as in decoding
phones: lexicon # which is all that the decoder knows
train_on_doubtful: true # the hard cases teach most; drop this if your transcripts have mistakes

# Recognition wants labels that suit the model, so no boundary is refined.
schedule:
  # Mixtures for each phone, by its place in the word.
  - &mixtures
    model: gmm
    iterations: 2
    refinement: 0
    gaussians: 700
    tied_states: 230
    word_position: true
    leaf_frames: 60
  # Context-dependent states.
  - {<<: *mixtures, gaussians: 1500, tied_states: 480}
  # LDA and MLLT.
  - {model: gmm, iterations: 1, refinement: 0, gaussians: 1500, mida_np: 40}
  # A transform for each speaker.
  - {<<: *mixtures, gaussians: 2000, tied_states: 480, speaker_transform: true}
  # A network on the adapted frames, with mixtures beside it.
  - model: tdnn
    iterations: 1
    refinement: 0
    tied_states: 380
    word_position: true
    leaf_frames: 60
    offsets: [[-7, -5, -3, -2, -1, 0, 1, 2, 3, 5, 7], [0], [0]]
    hidden: 384
    epochs: 40
    max_updates: 3000
    input_noise: 0.8
    weight: 0.15
    gaussians: 2000
    gaussian_weight: 0.1
    # With `--set encoder=openai/whisper-base`, a second network scores the encoder's output.
    encoder_hidden: 512
    encoder_weight: 0.4
