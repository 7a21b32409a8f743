import { fileURLToPath } from 'node:url';

export const REDISSON_VERSION: string = process.env.REDISSON_VERSION || '4.8.0';

export const DRIVER_DIR: string = fileURLToPath(new URL('../java', import.meta.url));
