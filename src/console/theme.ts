const THEME_ITEM = 'weir-theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_ITEM) ?? '';
}

/** Switching back to what the system prefers follows the system again. */
export function switchTheme(): void {
  const system = systemIsDark.matches ? 'dark' : 'light';
  if ((localStorage.getItem(THEME_ITEM) ?? system) === system)
    localStorage.setItem(THEME_ITEM, systemIsDark.matches ? 'light' : 'dark');
  else localStorage.removeItem(THEME_ITEM);
  applyTheme();
  dispatchEvent(new Event('themechange'));
}

systemIsDark.addEventListener('change', () => dispatchEvent(new Event('themechange')));
