const FIELDS = {
  windowAndBands: ['window.size', 'bands.spec_max', 'bands.react_min', 'threshold.baseline_min_samples'],
  weights: ['alpha', 'beta', 'gamma', 'epsilon'].map((name) => `scoring.weights.${name}`),
  interventions: ['await_baseline', 'min_markers', 'max_resets', 'max_L2_attempts'].map((name) => `intervention.${name}`),
  pace: ['intervention.cooldowns.L1_ms', 'intervention.cooldowns.L2_ms', 'guards.cot.enabled', 'guards.cot.cooldown_ms'],
}

// The form shows seconds where the settings hold milliseconds.
const scaleOf = (path) => (path.endsWith('_ms') ? 1000 : 1)

function field(path, config) {
  const value = path.split('.').reduce((part, key) => part[key], config)
  const optional = path.endsWith('max_resets')
  const input = Object.assign(html('input'), { name: path }, typeof value === 'boolean'
    ? { type: 'checkbox', defaultChecked: value }
    : { type: 'number', min: 0, step: 'any', required: !optional, placeholder: optional ? say('none') : '', defaultValue: value === null ? '' : value / scaleOf(path) })
  return Object.assign(html('label', 'row', say(path.split('.').at(-1)), input), { title: path })
}

async function fillSettings() {
  const [config, { yaml }] = await Promise.all([call('config'), call('config/changes')])
  $('fields').replaceChildren(...Object.entries(FIELDS).map(([group, paths]) =>
    html('fieldset', '', html('legend', '', say(group)), ...paths.map((path) => field(path, config)))))
  $('yaml').textContent = yaml
  $('keep').hidden = !yaml
}

async function editedChanges() {
  const { changes } = await call('config/changes')
  for (const input of $('fields').querySelectorAll('input')) {
    if (input.type === 'checkbox' ? input.checked === input.defaultChecked : input.value === input.defaultValue) continue
    const keys = input.name.split('.')
    const parent = keys.slice(0, -1).reduce((part, key) => (part[key] ??= {}), changes)
    const number = scaleOf(input.name) > 1 ? Math.round(input.valueAsNumber * scaleOf(input.name)) : input.valueAsNumber
    parent[keys.at(-1)] = input.type === 'checkbox' ? input.checked : input.value === '' ? null : number
  }
  return changes
}

async function saveSettings(changes, done) {
  try {
    await call('config/changes', 'PUT', await changes)
    await fillSettings()
    Object.assign($('settings-result'), { className: 'spec', textContent: say(done) })
  } catch (error) {
    Object.assign($('settings-result'), { className: 'react', textContent: error.message })
  }
}

async function openSettings() {
  await fillSettings()
  $('settings-result').textContent = ''
  $('settings').showModal()
}

$('settings').onsubmit = (event) => {
  event.preventDefault()
  saveSettings(editedChanges(), 'applied')
}
$('defaults').onclick = () => saveSettings({}, 'restored')
$('close-settings').onclick = () => $('settings').close()
