import { gatewayMatrix } from '../support/matrix.js';

gatewayMatrix();
